"""Blind readings, adjudication, the audit trail, the lock, and the app that serves them."""

import json
import os
import re
import shutil
import sys
import time
import urllib.error
import urllib.request

import pytest
import shapely
from builders import rows_of
from reviews import (
    MIDDLE,
    WEST,
    Spot,
    action,
    built_result,
    confirm,
    decide,
    draw,
    table,
    write_review,
)

import eosin_tf
from eosin_tf import UserError
from eosin_tf.cohort.locking import changes_since_lock
from eosin_tf.result_files.reviews import OWN_FILE, add_actions
from eosin_tf.reviewing.app import tickets
from eosin_tf.reviewing.app.desk import Role
from eosin_tf.reviewing.app.server import serving
from eosin_tf.storage import json_bytes
from eosin_tf.tools.cli import main

PATH, FOLDER = "Smith/week 12/distal.png", "Smith/week 12/distal"


@pytest.fixture
def result(tmp_path):
    spots = [Spot(WEST, 37), Spot(MIDDLE, 31)]
    return built_result(tmp_path, PATH, spots, metadata={"arm": "placebo"})


@pytest.fixture
def out(result, tmp_path):
    return tmp_path / "out"


def read_blind(result, out, reader, accepted):
    reading = confirm(result, WEST, accepted, reader=reader, reading="blind")
    add_actions(out / FOLDER, result, [reading])
    return reading


def outcome(out):
    (row,) = table(out)
    return row["reviewed_peak"], row["review_status"]


def fetch(address, content=None):
    data = None if content is None else json_bytes(content)
    with urllib.request.urlopen(address, data) as reply:
        return reply.read().decode()


def refusal(address, content=None):
    with pytest.raises(urllib.error.HTTPError) as error:
        fetch(address, content)
    return error.value.code, error.value.read().decode()


def data_in(page):
    return json.loads(page.partition('type="application/json">')[2].partition("</script>")[0])


def links_in(page):
    return re.findall(r'href="\./(.*?)/report.html"', page)


def test_readers_who_agree_settle_it_at_their_mean(result, out):
    read_blind(result, out, "Ann", 20)
    read_blind(result, out, "Bo", 24)
    assert outcome(out) == ("22", "settled: 15 or more")
    rows = [
        (row["path"], row["reader"], row["peak"], row["settled"])
        for row in table(out, "readers.csv")
    ]
    assert rows == [(PATH, "Ann", "20", "yes"), (PATH, "Bo", "24", "yes")]


def test_a_reader_who_has_only_begun_leaves_it_in_progress(result, out):
    read_blind(result, out, "Ann", 20)
    begun = decide(Spot(WEST, 16).places.tolist(), "accepted", reader="Bo", reading="blind")
    add_actions(out / FOLDER, result, [begun])
    assert outcome(out)[1] == "in progress"
    assert [(row["peak"], row["settled"]) for row in table(out, "readers.csv")][1] == ("", "no")


def test_a_reader_who_leaves_no_tissue_disagrees_with_one_who_counts(result, out):
    read_blind(result, out, "Ann", 20)
    nothing = draw("excluded", shapely.box(0, 0, 1600, 600), reader="Bo", reading="blind")
    add_actions(out / FOLDER, result, [nothing])
    assert outcome(out) == ("", "readers disagree")


def test_a_disagreement_stands_until_a_final_reading_is_recorded(result, out):
    read_blind(result, out, "Ann", 35)
    read_blind(result, out, "Bo", 16)
    add_actions(out / FOLDER, result, [confirm(result, WEST, 30, reader="Cy", reading="final")])
    assert outcome(out) == ("", "readers disagree")
    assert eosin_tf.load_result(out / FOLDER).reviewed_peak() is None
    add_actions(out / FOLDER, result, [action(reader="Cy", reading="final", concludes=2)])
    assert outcome(out) == ("30", "settled: 15 or more")
    assert eosin_tf.load_result(out / FOLDER).review.readers == ["Cy"]
    assert [row["reader"] for row in table(out, "readers.csv")] == ["Ann", "Bo"]
    read_blind(result, out, "bo", 17)
    assert outcome(out) == ("", "readers disagree")


def test_the_audit_trail_keeps_what_was_undone(result, out):
    first = decide([(10, 20)], "accepted", reader="=Ann", model="7" * 64)
    add_actions(out / FOLDER, result, [first, action(undoes=first.id, reader="Bo")])
    done, undone = table(out, "audit.csv")
    assert (done["reader"], done["action"], done["x"]) == ("'=Ann", "accepted 1 cell", "10.0")
    assert (done["path"], done["time"], done["model_hash"]) == (PATH, first.time, "7" * 64)
    assert (undone["action"], undone["undoes"]) == ("undid: accepted 1 cell", first.id)
    assert done["input_hash"] == result.findings.input_hash
    assert (done["model_recorded"], undone["model_recorded"]) == ("yes", "no")


def test_a_users_own_table_of_that_name_stays(result, out, caplog):
    (out / "readers.csv").write_text("name,hospital\n")
    read_blind(result, out, "Ann", 20)
    assert table(out, "readers.csv") == [] and "readers.csv is not this tool's" in caplog.text


def test_a_blind_reader_is_sent_nothing_that_tells(result, out):
    other = read_blind(result, out, "Annabel", 20)
    add_actions(out / FOLDER, result, [decide([(9, 9)], "accepted", reader="Openheim")])
    (out / FOLDER / "distal.review.geojson").write_text("{")
    with serving(out, 0, Role("Bo", is_blind=True)) as address:
        sent = [fetch(address)]
        (code,) = links_in(sent[0])
        sent.append(fetch(f"{address}{code}/report.html"))
        data = data_in(sent[1])
        query = f"?image={data['app']['image_id']}"
        own = decide(Spot(WEST, 2).places.tolist(), "accepted", reader="Annabel")
        undoing = action(undoes=other.id)
        question = {"actions": [own], "centres": [WEST]}
        for route, content in [
            ("actions", [own, undoing]),
            ("count", question),
            ("further", question),
        ]:
            sent.append(fetch(f"{address}{code}/{route}{query}", content))
        sent.append(fetch(f"{address}{code}/pane?x=700&y=300"))
        tissue = data["fields"][0]["pane"]["image"]
        with urllib.request.urlopen(f"{address}{code}/{tissue}") as picture:
            assert picture.read() == result.pictures.panes[0].tissue.data
        layer = result.pictures.panes[0].layers["mean_probability"]
        assert refusal(f"{address}{code}/picture/{layer.digest}")[0] == 404
        assert refusal(f"{address}Smith/week%2012/distal/report.html")[0] == 404
        (out / FOLDER / "summary.json").write_text("{")
        sent += [refusal(f"{address}{code}/report.html")[1], fetch(address)]
    text = re.sub(r"base64,[\w+/=]+", "", "\n".join(sent))
    findings = result.findings
    secrets = ["Smith", "week", "distal", "placebo", "Annabel", "Openheim", findings.result_id]
    figures = ['"p"', '"detected"', '"count":', '"interval"', '"chance":0', "outcomes", "37 "]
    assert [word for word in [*secrets, findings.input_hash, *figures] if word in text] == []
    assert json.loads(sent[3])["most_accepted"] == 2 and len(data["backdrops"]) == 1
    assert [one["reader"] for one in json.loads(sent[2])["actions"]] == ["Bo", "Bo"]


def test_a_blind_reader_cannot_undo_anothers_work(result, out):
    other = read_blind(result, out, "Ann", 20)
    add_actions(out / FOLDER, result, [action(undoes=other.id, reader="Bo", reading="blind")])
    assert outcome(out) == ("20", "settled: 15 or more")


def test_codes_last_and_each_reader_has_an_order(result, out):
    for number in range(11):
        shutil.copytree(out / FOLDER, out / f"copy {number}")
    orders = []
    for reader in ("Ann", "Bo", "ann"):
        with serving(out, 0, Role(reader, is_blind=True)) as address:
            orders.append(links_in(fetch(address)))
    assert orders[0] == orders[2] != orders[1]
    assert set(orders[0]) == set(orders[1]) and len(set(orders[0])) == 12


def test_no_reading_gets_anothers_address(out):
    roles = [Role(), Role("Ann", True), Role("Bo", True), Role("Ann", adjudicates=True), Role("Bo")]
    addresses = []
    for role in roles:
        with serving(out, 0, role) as address:
            addresses.append(address)
    assert len({address.split("/")[3] for address in addresses}) == 4
    assert addresses[0] == addresses[-1]


def test_a_lock_holds_the_reviews_and_tells_every_change(result, out, capsys):
    download = write_review(out / FOLDER / "a.review.geojson", result, confirm(result, WEST))
    assert changes_since_lock(out) is None
    main(["review", str(out), "--lock"])
    assert "1 settled: 15 or more" in capsys.readouterr().out
    assert changes_since_lock(out) == []
    assert not (out / FOLDER / OWN_FILE).stat().st_mode & 0o222

    late = decide(Spot(WEST, 30).places.tolist(), "rejected")
    with serving(out, 0) as address:
        slide = f"{address}Smith/week%2012/distal"
        assert "locked" in data_in(fetch(f"{slide}/report.html"))["whyClosed"]
        assert refusal(f"{slide}/actions?image={result.findings.input_hash}", [late])[0] == 423
    assert changes_since_lock(out) == []
    write_review(out / FOLDER / "b.review.geojson", result, late)
    assert outcome(out) == ("37", "settled: 15 or more")
    assert "after the lock" in table(out)[0]["review_notes"]

    download.unlink()
    write_review(out / FOLDER / OWN_FILE, result, late)
    changes = [
        "a.review.geojson was removed.",
        "b.review.geojson was added.",
        f"{OWN_FILE} was changed.",
    ]
    assert changes_since_lock(out) == [f"{FOLDER}/{change}" for change in changes]
    with pytest.raises(UserError, match="(?s)was locked at.*was added"):
        eosin_tf.review(out, lock=True)


@pytest.mark.parametrize(
    ("part", "options", "cause"),
    [
        ("", {"blind": True}, "needs --reader"),
        ("", {"lock": True, "adjudicate": True}, "starts no app"),
        ("Smith", {"lock": True}, "whole folder"),
    ],
)
def test_options_that_do_not_fit_are_refused(out, part, options, cause):
    with pytest.raises(UserError, match=cause):
        eosin_tf.review(out / part, **options)


def test_a_download_reaches_the_table_while_the_app_runs(result, out, monkeypatch):
    monkeypatch.setattr("eosin_tf.reviewing.app.watching._LOOKING_SECONDS", 0.05)
    table(out)
    with serving(out / "Smith", 0):
        write_review(out / FOLDER / "a.review.geojson", result, confirm(result, WEST))
        deadline = time.monotonic() + 30
        while not rows_of(out / "cohort.csv")[0]["reviewed_peak"]:
            assert time.monotonic() < deadline
            time.sleep(0.05)
    assert not (out / "Smith/cohort.csv").exists()


def test_a_slide_that_moved_is_found_or_missed_in_plain_words(out, tmp_path):
    tile = "Smith/week%2012/distal/tile/0/0/0.jpg"
    (tmp_path / "slides").rename(tmp_path / "renamed")
    with serving(out, 0) as address, urllib.request.urlopen(address + tile) as reply:
        assert reply.headers["Content-Type"] == "image/jpeg"
    shutil.rmtree(tmp_path / "renamed")
    with serving(out, 0) as address:
        assert "Run predict on it in its new place" in refusal(address + tile)[1]
        assert "not at hand" in fetch(f"{address}Smith/week%2012/distal/report.html")


def test_no_log_has_the_secret(out, monkeypatch, caplog, capfd):
    caplog.set_level("INFO")
    monkeypatch.setattr("eosin_tf.reviewing.app.lists.read_entry", None)
    with serving(out, 0) as address:
        assert refusal(address)[0] == 500
    assert "TypeError" in caplog.text
    assert address.split("/")[3] not in caplog.text + "".join(capfd.readouterr())


def test_the_browser_gets_a_ticket_that_works_once_and_only_for_this_user(out, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    with serving(out, 0, opens_browser=True) as address:
        (link,) = opened
        assert link.startswith("http://127.0.0.1:") and address.split("/")[3] not in link
        with monkeypatch.context() as another_user:
            another_user.setattr(tickets, "_users_of", lambda *_: [54_321])
            assert refusal(link)[0] == 404
        with urllib.request.urlopen(link) as reply:
            assert reply.url == address
        assert refusal(link)[0] == 404


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells")
def test_a_ticket_is_checked_against_the_user_who_connects(out, monkeypatch):
    opened, users, users_of = [], [], tickets._users_of
    monkeypatch.setattr("webbrowser.open", opened.append)
    monkeypatch.setattr(tickets, "_users_of", lambda *ports: users.extend(users_of(*ports)) or [])
    with serving(out, 0, opens_browser=True):
        fetch(opened[0])
    assert users == [os.getuid()]


def test_a_user_without_a_name_can_review(out, monkeypatch):
    monkeypatch.setattr("getpass.getuser", lambda: {}["uid"])
    with serving(out, 0) as address:
        assert data_in(fetch(f"{address}Smith/week%2012/distal/report.html"))["app"]["reader"] == ""

// The name that each action is saved with.

import { $, data, withStorage } from "./data.js";

const KEY = "eosin_tf reader";

export const readerName = () => $("reader").value.trim();

export function startReader() {
  const isGiven = Boolean(data.app?.is_reader_given);
  const typed = isGiven ? null : withStorage(() => localStorage.getItem(KEY));
  $("reader").value = typed ?? data.app?.reader ?? "";
  $("reader").disabled = isGiven;
  $("reader").oninput = () => withStorage(() => localStorage.setItem(KEY, $("reader").value));
  $("reader").onkeydown = ({ key }) => key === "Enter" && $("reader").blur();
}

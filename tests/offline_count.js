// Answers the questions on stdin as the offline page does. `download` is a review file's text.

import { json } from "node:stream/consumers";

import { makeOfflineCounter } from "../eosin_tf/reviewing/page/scripts/offline.js";
import { actionsInFile } from "../eosin_tf/reviewing/page/scripts/review_file.js";
import { percent } from "../eosin_tf/reviewing/page/scripts/wording.js";

const { data, questions, download, chances } = await json(process.stdin);
const count = await makeOfflineCounter(data);
const loaded = download && (await actionsInFile(new File([download], "download"), data));
console.log(JSON.stringify({ answers: questions.map(count), loaded, words: chances.map(percent) }));

// The service's messages speak of its API. These are the same, in terms of this page's controls.

/** By the code of an error or a warning: what takes the place of all but the first sentence. */
const REMEDIES = {
  too_many_pages: "Choose fewer under Pages, and read it again.",
  timeout: "Continue with the rest, or choose the Fast mode under Options.",
  engine_failed: "Try again once the light at the top is green.",
  no_page_readable: "Each page below gives its reason.",
  empty_file: "Choose another with New file.",
  loop: "Under Options, read this page again in the Fast or the Text only mode.",
  token_limit: "Under Options, read this page again in the Fast mode.",
  page_timeout: "Under Options, read this page again, or choose the Fast mode.",
  corrected: "Select a mark to see what the model wrote.",
  disputed: "Select a red mark to compare them with the print.",
};
const LOCKED = "This PDF is locked. Choose Try again to enter its password.";
const MESSAGES = {
  unauthorized: "This service needs a valid API key. Choose Try again to enter one.",
  password_required: LOCKED,
  wrong_password: LOCKED,
};
/** A command, a parameter, a setting or a route: none is of use to someone on this page. */
const API_WORDS = /curl|`|\w=|OCRSERVE_|\/jobs| --\w/;

const sentences = (text) => text.split(/(?<=\.) /);
export const firstSentence = (text) => sentences(text)[0];

/** Advice offers its choices with ", or". */
function choicesOnThisPage(advice) {
  const choices = advice.replace(/\.$/, "").split(", or ");
  const kept = choices.filter((choice) => !API_WORDS.test(choice));
  return kept.length ? `${kept.join(", or ").replace(/^./, (first) => first.toUpperCase())}.` : "";
}

/** For an error, or for a page's warning. */
export function explain({ code, message }) {
  if (code in MESSAGES) return MESSAGES[code];
  const [problem, ...advice] = sentences(message.replace("Invalid option 'pages'", "Check Pages"));
  const remedies = code in REMEDIES ? [REMEDIES[code]] : advice.map(choicesOnThisPage);
  return [problem, ...remedies].filter(Boolean).join(" ");
}

// Takes an API key as people paste it, and has the server confirm it.

import { callWithKey } from "./api.js";
import { update } from "./state.js";

const WRAPPINGS = [/^["'`“‘](.*)["'`”’]$/, /^authorization:(.*)$/i, /^bearer\s(.*)$/i];

function unwrapped(text) {
  const visible = text.replace(/\p{C}/gu, "").trim();
  const match = WRAPPINGS.map((wrapping) => visible.match(wrapping)).find(Boolean);
  return match ? unwrapped(match[1]) : visible;
}

// Returns whether it was accepted. If not, the key that is in use stays.
export async function tryKey(text) {
  const key = unwrapped(text);
  try {
    await callWithKey(key, "models");
  } catch (error) {
    update({ keyProblem: error.status === 401 ? "That API key is wrong." : error.message });
    return false;
  }
  update({ key, keyProblem: "" });
  return true;
}

// An optional tone for alerts and alarms. The choice is remembered by this browser.

import { byId } from "../shared/dom.js";

const button = byId("sound");
let audio;

const wanted = () => localStorage.getItem("sound") === "on";

function showState() {
  // Browsers play nothing until the page has been touched, and the operator should know.
  const blocked = wanted() && audio?.state !== "running";
  button.textContent = blocked ? "Tap for sound" : wanted() ? "Sound on" : "Sound off";
  button.setAttribute("aria-pressed", wanted());
}

function wake() {
  if (wanted()) {
    audio ??= Object.assign(new AudioContext(), { onstatechange: showState });
    audio.resume();
  }
  showState();
}

export function beep(times = 1) {
  if (!wanted() || audio?.state !== "running") return;
  for (let index = 0; index < times; index++) {
    const tone = new OscillatorNode(audio, { frequency: 880, type: "triangle" });
    tone.connect(audio.destination);
    tone.start(audio.currentTime + 0.25 * index);
    tone.stop(audio.currentTime + 0.25 * index + 0.15);
  }
}

button.addEventListener("click", () => {
  const playing = wanted() && audio?.state === "running";
  localStorage.setItem("sound", playing ? "off" : "on");
});
addEventListener("click", wake);
wake();

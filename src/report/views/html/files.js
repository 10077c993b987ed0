// The files that a target made: images are shown, and each can be saved.

import { button, count, download, el, visible } from "./dom.js";

/** As an image, an SVG runs no script and loads nothing. */
const IMAGE_TYPES = new Map([
  ["png", "image/png"],
  ["jpg", "image/jpeg"],
  ["jpeg", "image/jpeg"],
  ["gif", "image/gif"],
  ["webp", "image/webp"],
  ["svg", "image/svg+xml"],
]);

/** @param {MadeFile} file */
export function madeFile({ path, size, digest }) {
  const encoded = document.getElementById(digest)?.textContent;
  const caption = el("figcaption", "", `file ${visible(path)} · ${count(size, "byte")} `);
  if (typeof encoded !== "string") {
    caption.append(el("span", "muted", "· not in this page; try trialrun explain --case --files"));
    return el("figure", "part", caption);
  }
  const save = () => {
    const bytes = Uint8Array.from(atob(encoded), (letter) => letter.charCodeAt(0));
    download(path.split("/").pop() ?? path, new Blob([bytes], { type: "application/octet-stream" }));
  };
  caption.append(button("link", "Download", save, `Download ${visible(path)}`));
  const type = IMAGE_TYPES.get(path.toLowerCase().split(".").pop() ?? "");
  const image = type && Object.assign(el("img", ""), { src: `data:${type};base64,${encoded}`, alt: visible(path) });
  return el("figure", "part", caption, image);
}

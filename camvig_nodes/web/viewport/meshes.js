// Fetches and unpacks key views, as viewport/meshes.py packs them. All viewports share them.
import { Backoff } from "../server.js";

const backoff = new Backoff();
const scenes = new Map();

/** Return a key view's meshes. Until they have arrived it is undefined, so ask again later. */
export function meshesOf(scene, home) {
  if (!scenes.has(scene)) scenes.set(scene, new Map());
  const homes = scenes.get(scene);
  if (!homes.has(home) && backoff.isOver()) {
    homes.set(home, undefined);
    backoff.ask("/camvig/meshes", { scene, home }).then(async (answer) => {
      if (!answer) homes.delete(home);
      else if (answer.error) homes.set(home, answer);
      else homes.set(home, { ...answer, layers: await Promise.all(answer.layers.map(unpacked)) });
    });
  }
  return homes.get(home);
}

/** Forget every scene but these, and return the meshes that are left. */
export function keepScenes(wanted) {
  for (const scene of scenes.keys()) if (!wanted.includes(scene)) scenes.delete(scene);
  return [...scenes.values()].flatMap((homes) => [...homes.values()]);
}

async function unpacked({ vertices, triangles, colour, invented }) {
  const options = { premultiplyAlpha: "premultiply", colorSpaceConversion: "none" };
  return {
    vertices: await triples(vertices, Float32Array),
    triangles: await triples(triangles, Uint32Array),
    pictures: await Promise.all([colour, invented].map((x) => createImageBitmap(blob(x), options))),
  };
}

const blob = (base64) => new Blob([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))]);

async function triples(base64, Numbers) {
  const inflated = blob(base64).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(inflated).arrayBuffer());
  const values = new Numbers(bytes.length / 4);
  const rows = values.length / 3;
  for (let column = 0; column < 3; column++) {
    for (let row = 0, value = 0; row < rows; row++) {
      let folded = 0;
      for (let byte = 0; byte < 4; byte++) {
        folded |= bytes[byte * values.length + column * rows + row] << (8 * byte);
      }
      value += (folded >>> 1) ^ -(folded & 1);
      values[3 * row + column] = value;
    }
  }
  return values;
}

// Draws meshes with WebGL2. A page may have only a few contexts, so all viewports share one, and
// copy their pictures out of it.

// Vertices stay in homogeneous form, so that the texture is interpolated as the photo saw it.
const VERTEX_SHADER = `#version 300 es
layout(location = 0) in vec3 vertex;
uniform mat4 matrix;
uniform vec4 box;
uniform float steps;
out vec2 place;
void main() {
  place = (vertex.xy / steps - box.xy) / box.zw;
  gl_Position = matrix * vec4(vertex / steps, 1);
}`;

const FRAGMENT_SHADER = `#version 300 es
precision highp float;
in vec2 place;
uniform sampler2D colour, invented;
uniform bool solid, marked;
out vec4 pixel;
void main() {
  pixel = texture(colour, place);
  float stripe = step(0.5, fract((gl_FragCoord.x + gl_FragCoord.y) / 10.0));
  float mark = float(marked) * texture(invented, place).r * (0.45 + 0.25 * stripe);
  if (pixel.a == 0.0 || pixel.a > 0.98 != solid) discard;
  pixel.rgb = mix(pixel.rgb, vec3(1, 0.2, 0.8) * pixel.a, mark);
}`;

const RETRY_MILLISECONDS = 3000; // a browser also refuses while its GPU process restarts

let painter;
let refusedAt = -Infinity;

export function canPaint() {
  if (painter && !painter.gl.isContextLost()) return true;
  if (performance.now() < refusedAt + RETRY_MILLISECONDS) return false;
  const options = { alpha: false, antialias: false };
  const gl = document.createElement("canvas").getContext("webgl2", options);
  painter = gl && new Painter(gl);
  if (!gl) refusedAt = performance.now();
  return Boolean(gl);
}

/** Draw into a 2D canvas. `marked` stripes what is invented. Call `canPaint` first. */
export function paint(canvas, meshes, matrix, marked) {
  painter.draw(canvas, meshes, matrix, marked);
  canvas.getContext("2d").drawImage(painter.gl.canvas, 0, 0);
}

/** Free every mesh but these. If none is left, free the WebGL context too. */
export function keepMeshes(wanted) {
  if (wanted.length) return painter?.keep(wanted);
  painter?.gl.getExtension("WEBGL_lose_context")?.loseContext();
  painter = undefined;
}

class Painter {
  #uploads = new Map();

  constructor(gl) {
    this.gl = gl;
    const program = gl.createProgram();
    const sources = { VERTEX_SHADER, FRAGMENT_SHADER };
    for (const [kind, source] of Object.entries(sources)) {
      const shader = gl.createShader(gl[kind]);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    }
    gl.linkProgram(program);
    gl.useProgram(program);
    this.at = (name) => gl.getUniformLocation(program, name);
    gl.uniform1i(this.at("invented"), 1);
    gl.enableVertexAttribArray(0);
    gl.enable(gl.DEPTH_TEST);
    gl.depthFunc(gl.LEQUAL);
    gl.enable(gl.BLEND);
    gl.blendFunc(gl.ONE, gl.ONE_MINUS_SRC_ALPHA);
  }

  draw({ width, height }, meshes, matrix, marked) {
    const { gl, at } = this;
    if (gl.canvas.width !== width || gl.canvas.height !== height) {
      Object.assign(gl.canvas, { width, height });
    }
    gl.viewport(0, 0, width, height);
    gl.depthMask(true);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.uniformMatrix4fv(at("matrix"), false, matrix);
    gl.uniform4fv(at("box"), meshes.box);
    gl.uniform1f(at("steps"), meshes.steps);
    gl.uniform1i(at("marked"), marked);
    if (!this.#uploads.has(meshes)) {
      const layers = meshes.layers.map((layer) => this.#upload(layer));
      this.#uploads.set(meshes, layers);
    }
    // Soft outlines must not hide what is behind them, so they come last and leave no depth.
    for (const solid of [true, false]) {
      gl.uniform1i(at("solid"), solid);
      gl.depthMask(solid);
      for (const layer of this.#uploads.get(meshes).slice(solid ? 0 : 1)) this.#drawLayer(layer);
    }
  }

  keep(wanted) {
    for (const [meshes, layers] of this.#uploads) {
      if (wanted.includes(meshes)) continue;
      for (const buffer of layers.flatMap(({ buffers }) => buffers)) this.gl.deleteBuffer(buffer);
      for (const each of layers.flatMap(({ textures }) => textures)) this.gl.deleteTexture(each);
      this.#uploads.delete(meshes);
    }
  }

  #drawLayer({ buffers, textures, count }) {
    const { gl } = this;
    gl.bindBuffer(gl.ARRAY_BUFFER, buffers[0]);
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, buffers[1]);
    gl.vertexAttribPointer(0, 3, gl.FLOAT, false, 0, 0);
    for (const [unit, texture] of textures.entries()) {
      gl.activeTexture(gl.TEXTURE0 + unit);
      gl.bindTexture(gl.TEXTURE_2D, texture);
    }
    gl.drawElements(gl.TRIANGLES, count, gl.UNSIGNED_INT, 0);
  }

  #upload({ vertices, triangles, pictures }) {
    const { gl } = this;
    const buffered = (target, numbers) => {
      const buffer = gl.createBuffer();
      gl.bindBuffer(target, buffer);
      gl.bufferData(target, numbers, gl.STATIC_DRAW);
      return buffer;
    };
    const textures = pictures.map((picture) => {
      const texture = gl.createTexture();
      gl.bindTexture(gl.TEXTURE_2D, texture);
      gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, picture);
      gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
      gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_S, gl.CLAMP_TO_EDGE);
      gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_T, gl.CLAMP_TO_EDGE);
      return texture;
    });
    const buffers = [
      buffered(gl.ARRAY_BUFFER, vertices),
      buffered(gl.ELEMENT_ARRAY_BUFFER, triangles),
    ];
    return { buffers, textures, count: triangles.length };
  }
}

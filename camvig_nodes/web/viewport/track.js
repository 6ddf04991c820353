// Draws the path from outside. Python works out the 3D lines, and this only projects them.

/** `turn` is the viewer's further yaw and pitch, in degrees. `pixel` is the width of a thin line. */
export function drawTrack(canvas, sketch, turn, pixel) {
  const { width, height } = canvas;
  const context = canvas.getContext("2d");
  context.clearRect(0, 0, width, height);
  if (!sketch) return;
  const project = projector(sketch, turn);
  const scale = Math.min(0.42 * width, 0.56 * height);
  context.lineCap = context.lineJoin = "round";
  for (const line of sketch.lines) {
    context.beginPath();
    for (const [x, y] of line.points.map(project)) {
      context.lineTo(width / 2 + x * scale, height / 2 + y * scale);
    }
    context.strokeStyle = line.colour;
    context.lineWidth = 0.75 * pixel * line.width;
    context.stroke();
  }
}

/** Return a function from a 3D point to right and down, as `Sketch.projected` has it. */
function projector(sketch, turn) {
  const [yaw, pitch] = [sketch.yaw + turn[0], sketch.pitch + turn[1]].map(
    (degrees) => (degrees * Math.PI) / 180,
  );
  return (point) => {
    const [x, y, z] = point.map((value, axis) => (value - sketch.centre[axis]) / sketch.radius);
    const away = z * Math.cos(yaw) - x * Math.sin(yaw);
    return [x * Math.cos(yaw) + z * Math.sin(yaw), y * Math.cos(pitch) - away * Math.sin(pitch)];
  };
}

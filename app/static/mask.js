// A brushed mask is a list of strokes, { size, points }, all measured in widths of the photo.

export function paintStrokes(canvas, strokes, { background, colour }) {
  const context = canvas.getContext("2d");
  context.reset();
  context.fillStyle = background;
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.scale(canvas.width, canvas.width);
  Object.assign(context, { strokeStyle: colour, fillStyle: colour, lineCap: "round", lineJoin: "round" });
  for (const { size, points } of strokes) {
    context.beginPath();
    context.arc(...points[0], size / 2, 0, 2 * Math.PI); // a tap has no length to draw a line along
    context.fill();
    context.beginPath();
    for (const point of points) context.lineTo(...point);
    context.lineWidth = size;
    context.stroke();
  }
}

// The server takes a mask of the photo's own size.
export async function maskFile(strokes, { width, height }) {
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  try {
    paintStrokes(canvas, strokes, { background: "black", colour: "white" });
    const file = await new Promise((resolve) => canvas.toBlob(resolve));
    if (file) return file;
  } catch {
    // Firefox throws on a canvas that is too large, where Chromium gives no file.
  }
  throw new Error(`This browser cannot make a mask of ${width} × ${height} pixels. Use a smaller photo.`);
}

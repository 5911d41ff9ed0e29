// Where the calls lie, drawn over the product's picture.

import { byId, fill, svg } from "../shared/dom.js";
import { count, plural } from "../shared/format.js";
import { goldenAddress, imageAddress, loadImage } from "../common/board-parts.js";
import { newestOnly } from "../common/newest-only.js";

const getNewest = newestOnly();

/** Show it for one view, and the period or lot in `filters`. */
export async function showHeat(filters) {
  const heat = await getNewest("/api/quality/heat", { ...filters, label: byId("heat-class").value });
  if (!heat) return;
  const href = heat.golden
    ? goldenAddress(heat.product, heat.golden)
    : heat.board && imageAddress(heat.board, 1280);
  const backdrop = href && (await loadImage(href));
  const [width, height] = backdrop ? [backdrop.naturalWidth, backdrop.naturalHeight] : [400, 300];
  const most = Math.max(1, ...heat.cells.map((cell) => cell.calls));
  const spots = heat.cells
    .sort((a, b) => a.calls - b.calls)
    .map(({ x, y, calls }) => {
      const strength = Math.sqrt(calls / most);
      const spot = {
        cx: ((x + 0.5) * width) / heat.grid,
        cy: ((y + 0.5) * height) / heat.grid,
        r: ((0.25 + 0.9 * strength) * Math.max(width, height)) / heat.grid,
        fill: `hsl(${55 - 55 * strength} 100% 55%)`,
        opacity: 0.45 + 0.45 * strength,
      };
      return svg("circle", spot, svg("title", {}, plural(calls, "call")));
    });
  const image = backdrop && svg("image", { href, width, height });
  fill(byId("heat"), svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img" }, image, spots));
  const calls = heat.cells.reduce((sum, cell) => sum + cell.calls, 0);
  byId("heat-title").textContent = `Where defects lie · ${heat.product}`;
  byId("heat-note").textContent = calls
    ? `${calls >= heat.limit ? "The newest " : ""}${plural(calls, "call")}. A larger, redder spot has more; the largest has ${count(most)}.`
    : "No calls in this period.";
}

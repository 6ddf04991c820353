// CameraPath's amount has a different unit for each kind of move.
import { after, declared, poll, widgetNamed } from "./panel.js";

export function addAmountHints(node) {
  const amounts = declared(node, "move").camvig_amounts;
  const [move, amount] = ["move", "amount"].map((name) => widgetNamed(node, name));
  let shownUnit;

  // 8 degrees of orbit must not become 8 depths of travel.
  after(move, "callback", () => {
    if (amounts[move.value]?.[1] !== shownUnit) amount.value = 0;
  });
  poll(node, () => {
    const [usual, unit] = amounts[move.value] ?? [0, "depths"];
    const label = amount.value ? `amount (${unit})` : `amount (auto: ${usual} ${unit})`;
    shownUnit = unit;
    if (amount.label === label) return;
    amount.label = label;
    amount.options.step2 = unit === "degrees" ? 0.5 : 0.01;
    node.setDirtyCanvas(true);
  });
}

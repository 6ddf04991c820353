// Shows the unit of `amount`, which differs from one move or preset to another. Either widget may
// be held outside the node: in a primitive, or promoted out of a subgraph.
import { holderOf } from "./graph/links.js";
import { declared, isAt } from "./graph/places.js";
import { watch } from "./graph/watch.js";
import { after } from "./panel.js";

const HINT = / \((auto: .*|depths|degrees|ratio)\)$/;

export function addAmountHints(node) {
  const menu = "move" in declared(node) ? "move" : "preset";
  const { camvig_units: units, camvig_defaults: defaults } = declared(node)[menu][1];
  const [followed, shown] = [new WeakSet(), new WeakMap()];

  const hint = (place) => {
    const [move, amount] = [menu, "amount"].map((name) => holderOf(place, name));
    if (!move || !amount) return;
    const unit = units[move.widget.value] ?? "depths";
    shown.set(move.widget, { amount: amount.widget, unit });
    if (!followed.has(move.widget)) {
      followed.add(move.widget);
      // 8 degrees of orbit must not become 8 depths of travel.
      after(move.widget, "callback", () => {
        const before = shown.get(move.widget);
        if (units[move.widget.value] !== before.unit) before.amount.value = 0;
      });
    }
    const { widget } = amount;
    const name = (widget.label ?? widget.name).replace(HINT, "");
    const usual = defaults ? `${defaults[move.widget.value]} ${unit}` : unit;
    const label = widget.value ? `${name} (${unit})` : `${name} (auto: ${usual})`;
    const step2 = unit === "degrees" ? 0.5 : 0.01;
    if (widget.label === label && widget.options.step2 === step2) return;
    widget.label = label;
    widget.options.step2 = step2;
    amount.node.setDirtyCanvas(true);
  };

  watch(node, (shownPlace, places) => {
    hint(shownPlace);
    const others = places.filter((at) => at.node === node && !isAt(at, shownPlace));
    for (const place of others) if (holderOf(place, "amount")?.node !== node) hint(place);
  });
}

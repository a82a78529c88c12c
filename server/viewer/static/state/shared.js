// A value that any part of the page can read, and be drawn again when it changes.

import { useLayoutEffect, useState } from "preact/hooks";

export class Shared extends EventTarget {
  constructor(value) {
    super();
    this.value = value;
  }

  set(value) {
    if (value === this.value) return;
    this.value = value;
    this.dispatchEvent(new Event("change"));
  }

  use() {
    const [, setShown] = useState(this.value);
    useListener(this, "change", () => setShown(this.value));
    return this.value;
  }

  async changeFrom(seen) {
    if (this.value === seen) await new Promise((resolve) => this.addEventListener("change", resolve, { once: true }));
  }
}

export function useListener(target, name, listener) {
  useLayoutEffect(() => {
    target.addEventListener(name, listener);
    return () => target.removeEventListener(name, listener);
  });
}

// A value that any part may set, and that renders again the parts that use it.
import { useLayoutEffect, useState } from "preact/hooks";

export class Signal<Value> {
  private readonly listeners = new Set<(value: Value) => void>();

  constructor(public value: Value) {}

  /** Returns the function that ends it. */
  listen(listener: (value: Value) => void): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  set(value: Value): void {
    this.value = value;
    for (const listener of this.listeners) listener(value);
  }
}

export function useSignal<Value>(signal: Signal<Value>): Value {
  const [value, setValue] = useState(signal.value);
  useLayoutEffect(() => {
    setValue(signal.value);
    return signal.listen(setValue);
  }, [signal]);
  return value;
}

// A value that any part may set, and that renders again the parts that use it.
import { useLayoutEffect, useState } from "preact/hooks";

export class Signal<Value> {
  readonly listeners = new Set<(value: Value) => void>();

  constructor(public value: Value) {}

  set(value: Value): void {
    this.value = value;
    for (const listener of this.listeners) listener(value);
  }
}

export function useSignal<Value>(signal: Signal<Value>): Value {
  const [value, setValue] = useState(signal.value);
  useLayoutEffect(() => {
    setValue(signal.value);
    signal.listeners.add(setValue);
    return () => void signal.listeners.delete(setValue);
  }, [signal]);
  return value;
}

// The part of the library that we use. It comes without types.
declare module "d3-flame-graph" {
  import type { Selection } from "d3-selection";

  /** What the library binds to the element of each box. */
  export interface Node<Data> {
    data: Data;
  }

  export interface Tooltip<Data> {
    (): void;
    show: (event: MouseEvent, node: Node<Data>) => void;
    hide: () => void;
  }

  export interface Chart<Data> {
    (selection: Selection<HTMLDivElement, Data, null, undefined>): void;
    width(pixels: number): this;
    height(pixels: number): this;
    cellHeight(pixels: number): this;
    inverted(rootOnTop: boolean): this;
    transitionDuration(ms: number): this;
    getName(name: (node: Node<Data>) => string): this;
    getValue(width: (data: Data) => number): this;
    getChildren(children: (data: Data) => Data[] | undefined): this;
    setColorMapper(colour: (node: Node<Data>) => string): this;
    tooltip(tooltip: Tooltip<Data>): this;
    destroy(): this;
  }

  export default function flamegraph<Data>(): Chart<Data>;
}

import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { holdRefresh } from "../refresh";
import "./menu.css";

interface Props {
  /** The accessible name of the panel. */
  name: string;
  label: ComponentChildren;
  /** The button's accessible name, where its label is not one. */
  buttonName?: string;
  id?: string;
  class?: string;
  disabled?: boolean;
  /** It is rendered only while the panel is open, so it may ask the server. */
  children: (close: () => void) => ComponentChildren;
}

const EDGE_PX = 8;

/** A button that opens a panel. Escape, a click elsewhere and the focus leaving all close it. */
export function Menu({ name, label, buttonName, id, class: className = "", disabled, children }: Props) {
  const [open, setOpen] = useState(false);
  const whole = useRef<HTMLDivElement>(null);
  const button = useRef<HTMLButtonElement>(null);
  const panel = useRef<HTMLDivElement>(null);
  const close = () => {
    setOpen(false);
    button.current?.focus();
  };

  useLayoutEffect(() => {
    if (!open || !panel.current) return;
    const { left, right } = panel.current.getBoundingClientRect();
    const excess = Math.min(right - (document.documentElement.clientWidth - EDGE_PX), left - EDGE_PX);
    if (excess > 0) panel.current.style.left = `${-excess}px`;
    (panel.current.querySelector<HTMLElement>("[data-first]") ?? panel.current).focus();
  }, [open]);

  useEffect(() => {
    if (!open) return;
    const release = holdRefresh();
    const ended = new AbortController();
    const closeOutside = ({ target }: Event) => whole.current?.contains(target as Node) || setOpen(false);
    for (const type of ["pointerdown", "focusin"]) addEventListener(type, closeOutside, { signal: ended.signal });
    return () => {
      ended.abort();
      release();
    };
  }, [open]);

  const onKeyDown = (event: KeyboardEvent) => {
    if (!open || event.key !== "Escape") return;
    event.preventDefault();
    event.stopPropagation();
    close();
  };

  return (
    <div class="menu" ref={whole} onKeyDown={onKeyDown}>
      <button
        ref={button}
        id={id}
        class={className}
        aria-label={buttonName}
        aria-haspopup="dialog"
        aria-expanded={open}
        disabled={disabled}
        onClick={() => setOpen(!open)}
      >
        {label}
      </button>
      {open && (
        <div class="menu-panel" ref={panel} role="dialog" aria-label={name} tabIndex={-1}>
          {children(close)}
        </div>
      )}
    </div>
  );
}

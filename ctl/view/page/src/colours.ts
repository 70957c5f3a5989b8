// A name has one colour everywhere and always, so it is made from the name alone.
import { useEffect, useState } from "preact/hooks";

const OTHERS = "(others)";

/** FNV-1a, stirred so that names that differ in a letter lie far apart. */
function hash(name: string): number {
  let value = 0x811c9dc5;
  for (let index = 0; index < name.length; index++) value = Math.imul(value ^ name.charCodeAt(index), 0x01000193);
  value = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  return (value ^ (value >>> 13)) >>> 0;
}

/** For a series or a swatch, on either theme. */
export function colourOf(name: string): string {
  if (name === OTHERS) return "hsl(220, 8%, 62%)";
  const value = hash(name);
  return `hsl(${value % 360}, 58%, ${44 + 9 * ((value >>> 16) % 3)}%)`;
}

/** The same hue as a ground for text in `--text`, as in a flame graph's frame. */
export function tintOf(name: string, dark: boolean): string {
  const value = hash(name);
  const saturation = name === OTHERS ? 0 : dark ? 36 : 62;
  return `hsl(${value % 360}, ${saturation}%, ${(dark ? 26 : 76) + 4 * ((value >>> 16) % 3)}%)`;
}

/** A variable of the theme, for a canvas: `themeColour("--line")`. */
export function themeColour(variable: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(variable).trim();
}

const DARK = matchMedia("(prefers-color-scheme: dark)");

/** Renders again when the theme changes. */
export function useDark(): boolean {
  const [dark, setDark] = useState(DARK.matches);
  useEffect(() => {
    const follow = () => setDark(DARK.matches);
    DARK.addEventListener("change", follow);
    return () => DARK.removeEventListener("change", follow);
  }, []);
  return dark;
}

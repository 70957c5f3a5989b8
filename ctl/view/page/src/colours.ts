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

/** Tells apart most names whose hues are near. */
function shadeOf(hashed: number): number {
  return (hashed >>> 16) % 4;
}

/** For a series or a swatch, on either theme. In OKLCH no hue is louder than another. */
export function colourOf(name: string): string {
  if (name === OTHERS) return "oklch(0.72 0.015 260)";
  const value = hash(name);
  return `oklch(${0.55 + 0.07 * shadeOf(value)} 0.125 ${value % 360})`;
}

/** The same hue as a ground for text in `--text`, as in a flame graph's frame. */
export function tintOf(name: string, dark: boolean): string {
  const value = hash(name);
  const chroma = name === OTHERS ? 0 : 0.065;
  return `oklch(${(dark ? 0.38 : 0.82) + 0.025 * shadeOf(value)} ${chroma} ${value % 360})`;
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

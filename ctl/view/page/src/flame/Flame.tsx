export function Flame() {
  return null;
}

import "./theme.css";
import { render } from "preact";
import { App } from "./shell/App";

const root = document.getElementById("page");
if (root) render(<App />, root);

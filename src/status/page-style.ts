/** The page's one style sheet. Its policy allows nothing else, so an element cannot have a style of its own. */
export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f5f6f8; --card: #fff; --line: #dfe2e7; --text: #1b1f27; --soft: #59616f; --link: #0b5cc4; --on: #fff;
  --good: #1d7f47; --warn: #a85d00; --bad: #c5221f; --info: #2a62c9; --slow: #7e46c2; --fill: #6cc690; --none: #e8eaee;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #101318; --card: #191d24; --line: #2d333e; --text: #e6e9ee; --soft: #9da6b4; --link: #7db4ff; --on: #101318;
    --good: #56c787; --warn: #f0ab3d; --bad: #ff7b72; --info: #7db4ff; --slow: #c49bff; --fill: #2a7a4c; --none: #272c36;
  }
}
* { box-sizing: border-box; margin: 0; padding: 0; }
body {
  max-width: 72rem; margin: auto; padding: 1rem 1rem 3rem; background: var(--page); color: var(--text);
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere;
}
a { color: var(--link); }
h1 { font-size: 1.4rem; line-height: 1.25; color: var(--tone); }
h2 { margin: 1.6rem 0 .5rem; font-size: 1.05rem; }
ul { list-style: none; }
small { display: block; color: var(--soft); font-size: .87rem; }
header, .rows { border: 1px solid var(--line); border-radius: 8px; background: var(--card); }
header { display: grid; gap: .5rem; padding: 1rem; border-left: 6px solid var(--tone); }
dl { display: grid; gap: 0 1rem; }
dt { color: var(--soft); }
dd { margin-bottom: .25rem; }
.rows > li { gap: 1rem; padding: .6rem 1rem; overflow: hidden; }
.rows > li + li { border-top: 1px solid var(--line); }

.ok, .answered { --tone: var(--good); }
.fallback, .failed, .stoodIn { --tone: var(--warn); }
.down, .failing, .unanswered { --tone: var(--bad); }
.degraded, .late { --tone: var(--slow); }
.moved, .alert { --tone: var(--info); }
.idle, .stand-in, .resolved, .quiet { --tone: var(--soft); }
.tag {
  float: right; margin-left: .5rem; width: 5.4rem; align-self: start; border: 1px solid var(--tone); border-radius: 1rem;
  color: var(--tone); font-size: .75rem; font-weight: 700; line-height: 1.7; text-align: center; text-transform: uppercase;
}
.tag.down, .tag.fallback, .tag.failing { background: var(--tone); color: var(--on); }

.strip { display: grid; grid-template-columns: repeat(24, 1fr); gap: 2px; height: 22px; margin-top: .3rem; }
i { border-radius: 2px; background: var(--none); font: 700 11px/22px system-ui, sans-serif; height: 22px; text-align: center; }
i[class] { background: var(--tone); color: var(--on); }
i.answered { background: var(--fill); }
i.few { background: none; color: var(--tone); box-shadow: inset 0 0 0 1px var(--tone); }
i:not([class]) { height: 6px; align-self: end; }
.key { display: flex; flex-wrap: wrap; gap: .2rem .9rem; margin-bottom: .5rem; }
.key span { display: flex; gap: .3rem; align-items: center; }
.key i { width: 15px; }
.key i:not([class]) { align-self: center; }

@media (min-width: 50rem) {
  dl { grid-template-columns: 6.2rem 1fr; gap: 0; }
  .rows > li:has(> .tag) { display: grid; grid-template-columns: auto 1fr; }
  .rows > li.route { grid-template-columns: auto 1fr 24rem; }
  .tag, .strip { margin: 0; }
}
@media print { * { print-color-adjust: exact; } }
`;

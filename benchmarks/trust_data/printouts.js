// Cuts the document down to one page. Returns its blocks as they are laid out, or none if some of
// its text cannot be read: off the paper, printed over other text, or white on white.
({start, atTable, css, margin}) => {
  document.head.appendChild(document.createElement('style')).append(css);
  const range = document.createRange(), style = getComputedStyle;
  const select = (node, from = 0, to = node.length) => {
    range.setStart(node, from), range.setEnd(node, to);
    return range;
  };
  const boxOf = (...text) => select(...text).getBoundingClientRect();
  const blockOf = element =>
    /^(inline|contents)/.test(style(element).display) ? blockOf(element.parentElement) : element;

  // A table of one row or column, or one that holds another, only lays the page out.
  const tables = new Set([...document.querySelectorAll('table')].filter(table =>
    table.rows.length > 1 && [...table.rows].some(row => row.cells.length > 1)
    && !table.querySelector('table')));
  const rowOf = node => {
    const row = node.parentElement.closest('tr');
    return row && tables.has(row.closest('table')) ? row : null;
  };
  const ownerOf = node => rowOf(node)?.closest('table') ?? blockOf(node.parentElement);
  const isWorded = node => node.data.trim();
  const texts = () => {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), nodes = [];
    while (walker.nextNode()) nodes.push(walker.currentNode);
    return nodes.filter(node => (boxOf(node).height || !isWorded(node))
      && node.parentElement.checkVisibility({visibilityProperty: true, opacityProperty: true}));
  };
  const worded = () => texts().filter(isWorded);

  const everything = worded(), inTables = everything.filter(rowOf);
  const choices = atTable && inTables.length ? inTables : everything;
  if (!choices.length) return [];
  range.setEndBefore(ownerOf(choices[Math.floor(start * choices.length)]));
  range.setStart(document.body, 0);
  range.deleteContents();
  for (let over; over = worded().find(node => boxOf(node).bottom > innerHeight - margin);) {
    range.setStartBefore(rowOf(over) ?? over);
    range.setEnd(document.body, document.body.childNodes.length);
    range.deleteContents();
  }

  const groundOf = element => !element ? 'rgb(255, 255, 255)'
    : style(element).backgroundColor.startsWith('rgb(') ? style(element).backgroundColor
    : groundOf(element.parentElement);
  const isUnseen = ({parentElement}) => style(parentElement).color === groundOf(parentElement);
  const sticksOut = ({left, top, right}) => left < 0 || top < 0 || right > innerWidth;
  const collides = (a, b) => a !== b && Math.abs(a.top - b.top) < a.height / 2
    && Math.min(a.right, b.right) - Math.max(a.left, b.left) > a.height / 4;
  const print = worded().flatMap(node => [...select(node).getClientRects()]);
  if (document.documentElement.scrollWidth > innerWidth || worded().some(isUnseen)
    || print.some(box => sticksOut(box) || print.some(other => collides(box, other)))) return [];

  const linesOf = nodes => {
    const lines = [];
    let first, last;
    for (const node of nodes) {
      for (let at = 0; at < node.length; at++) {
        const letter = node.data[at], box = boxOf(node, at, at + 1);
        if (letter.trim()) {
          const isBelow = !first || box.top > first.top + Math.min(box.height, first.height) / 2;
          const isApart = !at && last && (isBelow
            ? blockOf(node.parentElement) !== last.block || node.previousSibling?.nodeName === 'BR'
            : Math.max(box.left - last.box.right, last.box.left - box.right) > box.height / 2);
          if (isApart) lines[lines.length - 1] += ' ';
          if (isBelow) lines.push(''), first = box;
          last = {box, block: blockOf(node.parentElement)};
        }
        if (lines.length) lines[lines.length - 1] += letter;
      }
    }
    return lines.map(line => line.replace(/\s+/g, ' '));
  };
  const cellOf = (cell, nodes) => ({
    text: linesOf(nodes.filter(node => cell.contains(node))).join('').trim(),
    row_span: cell.rowSpan,
    column_span: cell.colSpan,
  });
  const opened = new Set();
  const numberOf = item => {
    if (!item || opened.has(item) || style(item).listStyleType !== 'decimal') return null;
    const list = item.parentElement;
    opened.add(item);
    return [...list.querySelectorAll(':scope > li')].indexOf(item) + list.start;
  };

  const groups = [];
  for (const node of texts()) {
    if (groups.at(-1)?.owner === ownerOf(node)) groups.at(-1).nodes.push(node);
    else if (isWorded(node)) groups.push({owner: ownerOf(node), nodes: [node]});
  }
  return groups.map(({owner, nodes}) => {
    const edges = side => nodes.filter(isWorded).map(node => boxOf(node)[side]);
    const rows = tables.has(owner) ? [...owner.rows] : [];
    return {
      tag: owner.tagName,
      box: [...['left', 'top'].map(side => Math.min(...edges(side))),
        ...['right', 'bottom'].map(side => Math.max(...edges(side)))],
      lines: rows.length ? [] : linesOf(nodes),
      number: numberOf(owner.closest('li')),
      rows: rows.map(row => [...row.cells].map(cell => cellOf(cell, nodes))),
    };
  });
}

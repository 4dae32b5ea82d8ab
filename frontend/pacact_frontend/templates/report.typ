// A report as a PDF. All of its text comes from report.json, as strings, which typst never parses.
#let report = json("report.json")
#let fallbacks = ("WenQuanYi Micro Hei", "Noto Emoji")
#set document(title: report.title)
#set page(paper: "a4", margin: (x: 1.6cm, y: 2cm), numbering: "1")
#set text(font: ("DejaVu Sans", ..fallbacks), size: 9.5pt)
#show raw: set text(font: ("DejaVu Sans Mono", ..fallbacks))
#show link: set text(fill: rgb("#0b6bb0"))

// Lets a line break inside any word of `length` characters or more. An empty box adds nothing to copied text.
#let breakable(length, body) = {
  show regex("\S{" + str(length) + ",}"): word => {
    word.text.clusters().chunks(calc.quo(length, 4)).map(piece => text(piece.join())).join(box())
  }
  body
}

#let muted(body) = text(fill: luma(90), size: 8pt, body)

#let inset = 4pt
#let widest-word = 110pt
#let sentence-length = 60

// Of a column: the width of its longest word, and the width at which no cell needs a second line.
#let widths-of(cells) = {
  let widest(texts) = calc.max(0pt, ..texts.dedup().map(words => measure(words).width))
  let (header, ..body) = cells.map(cell => cell.words)
  let least = calc.max(widest(header.split().map(strong)), widest(body.join(" ", default: "").split()))
  let most = calc.max(measure(strong(header)).width, widest(body))
  (least: calc.min(least, widest-word) + 2 * inset + 1pt, most: most + 2 * inset + 1pt)
}

// The columns' indices, in groups that each fit the page. Every group starts with the first column.
#let column-groups(widths, room) = {
  let groups = ((0,),)
  for index in range(1, widths.len()) {
    let needed = (..groups.last(), index).map(column => widths.at(column).least).sum()
    if needed > room { groups.push((0,)) }
    groups.last().push(index)
  }
  groups
}

// Each column gets its least, and a share of the rest by how much more it could use.
#let fitted(widths, room) = {
  let least = widths.map(width => width.least).sum()
  let most = widths.map(width => width.most).sum()
  if most <= room { return widths.map(width => width.most) }
  widths.map(width => width.least + (width.most - width.least) * ((room - least) / (most - least)))
}

// `rows` starts with the header. A cell has its `body`, and its plain `words` to measure.
// Each row's entry in `sentences`, if there are any, goes under it at the table's whole width.
#let ruled(rows, sentences: ()) = layout(room => {
  set text(size: 7.5pt)
  show raw: set text(size: 7.5pt)
  context {
    let widths = range(rows.first().len()).map(index => widths-of(rows.map(row => row.at(index))))
    for group in column-groups(widths, room.width) {
      let columns = fitted(group.map(index => widths.at(index)), room.width)
      if sentences != () { columns = columns.map(width => width / 1pt * 1fr) }
      let cells = ()
      for (place, row) in rows.slice(1).enumerate() {
        cells += group.map(index => row.at(index).body)
        if sentences != () {
          cells.push(table.cell(colspan: group.len(), inset: (top: 0pt, x: inset, bottom: 6pt), sentences.at(place)))
        }
        cells.push(table.hline(stroke: 0.3pt + luma(200)))
      }
      let header = table.header(..group.map(index => strong(rows.first().at(index).body)), table.hline(stroke: 0.6pt))
      table(columns: columns, align: left, inset: (x: inset, y: 5pt), stroke: none, header, ..cells)
    }
  }
})

#let cell(words, body) = (
  words: words,
  body: context if words.split().any(word => measure(strong(word)).width > widest-word) { breakable(12, body) } else { body },
)

// A last column of sentences, as the paired table has, would be a few words wide.
#let results-table(titles, texts) = {
  let rows = (titles, ..texts).map(row => row.map(words => cell(words, words)))
  if titles.len() > 3 and texts.any(row => row.last().len() > sentence-length) {
    ruled(rows.map(row => row.slice(0, -1)), sentences: texts.map(row => breakable(32, row.last())))
  } else { ruled(rows) }
}

#let words-of(node) = if node.children == () { node.text } else { node.children.map(words-of).join() }

#let markdown(node) = {
  let kind = node.type
  if kind == "table" {
    let rows = node.children.map(part => part.children).flatten()
    return ruled(rows.map(row => row.children.map(child => cell(words-of(child), markdown(child)))))
  }
  let parts = node.children.map(markdown)
  let inner = parts.sum(default: [])
  if kind == "text" { [#node.text] }
  else if kind in ("softbreak", "hardbreak") { linebreak() }
  else if kind == "paragraph" { block(breakable(32, inner)) }
  else if kind == "heading" { heading(level: int(node.tag.at(1)), breakable(28, inner)) }
  else if kind == "strong" { strong(inner) }
  else if kind == "em" { emph(inner) }
  else if kind == "s" { strike(inner) }
  else if kind == "code_inline" { raw(node.text) }
  else if kind in ("fence", "code_block") {
    block(fill: luma(245), inset: 6pt, width: 100%, breakable(64, raw(node.text.trim("\n"), block: true)))
  }
  else if kind == "bullet_list" { list(..parts) }
  else if kind == "ordered_list" { enum(start: node.attributes.at("start", default: 1), ..parts) }
  else if kind == "blockquote" { block(stroke: (left: 2pt + luma(200)), inset: (left: 8pt, y: 2pt), inner) }
  else if kind == "link" and node.attributes.href != "" and node.attributes.href.len() < 8000 { link(node.attributes.href, inner) }
  else if kind == "hr" { line(length: 100%, stroke: luma(200)) }
  else { inner }
}

#let caption(part) = text(size: 8.5pt, breakable(32, part.caption))

// A figure is drawn to fit the page, and keeps its own size, so that its text does too.
#let picture(part) = align(center, image(part.figure, width: if part.narrow { 3.4in } else { 7in }))

#text(size: 18pt, weight: "bold", breakable(24, report.title))

#muted(report.byline)

#for part in report.blocks {
  if "text" in part { markdown(part.text) }
  else if "table" in part {
    block(above: 16pt, sticky: true, caption(part))
    results-table(part.table.columns, part.table.texts)
    block(below: 16pt, muted(breakable(32, part.table.note)))
  } else {
    block(breakable: false, width: 100%, above: 16pt, below: 16pt, {
      if "figure" in part { picture(part) } else { muted(breakable(32, part.reason)) }
      block(caption(part))
    })
  }
}

// A report as a PDF. All of its text comes from report.json, as strings, which typst never parses.
#let report = json("report.json")
#set document(title: report.title)
#set page(paper: "a4", margin: (x: 1.6cm, y: 2cm), numbering: "1")
#set text(font: ("DejaVu Sans", "WenQuanYi Micro Hei"), size: 9.5pt)
#show raw: set text(font: ("DejaVu Sans Mono", "WenQuanYi Micro Hei"))
#show link: set text(fill: rgb("#0b6bb0"))
#let muted(body) = text(fill: luma(90), size: 8pt, body)

#let rules(columns, header, cells) = {
  set text(size: 7.5pt)
  table(
    columns: columns, align: left, stroke: (_, y) => (bottom: if y == 0 { 0.6pt } else { 0.3pt + luma(200) }),
    table.header(..header.map(strong)), ..cells,
  )
}

#let markdown(node) = {
  let kind = node.type
  if kind == "table" {
    let rows = node.children.map(part => part.children).flatten().map(row => row.children.map(markdown))
    return rules(rows.first().len(), rows.first(), rows.slice(1).flatten())
  }
  let parts = node.children.map(markdown)
  let inner = parts.sum(default: [])
  if kind == "text" { [#node.text] }
  else if kind in ("softbreak", "hardbreak") { linebreak() }
  else if kind == "paragraph" { block(inner) }
  else if kind == "heading" { heading(level: int(node.tag.at(1)), inner) }
  else if kind == "strong" { strong(inner) }
  else if kind == "em" { emph(inner) }
  else if kind == "s" { strike(inner) }
  else if kind == "code_inline" { raw(node.text) }
  else if kind in ("fence", "code_block") { block(fill: luma(245), inset: 6pt, width: 100%, raw(node.text.trim("\n"), block: true)) }
  else if kind == "bullet_list" { list(..parts) }
  else if kind == "ordered_list" { enum(start: node.attributes.at("start", default: 1), ..parts) }
  else if kind == "blockquote" { block(stroke: (left: 2pt + luma(200)), inset: (left: 8pt, y: 2pt), inner) }
  else if kind == "link" and node.attributes.href != "" and node.attributes.href.len() < 8000 { link(node.attributes.href, inner) }
  else if kind == "hr" { line(length: 100%, stroke: luma(200)) }
  else { inner }
}

#text(size: 18pt, weight: "bold", report.title)

#muted(report.byline)

#for part in report.blocks {
  if "text" in part { markdown(part.text) }
  else if "table" in part {
    block(above: 16pt, sticky: true, text(size: 8.5pt, part.caption))
    rules(part.table.columns.len(), part.table.columns, part.table.texts.flatten())
    block(below: 16pt, muted(part.table.note))
  } else if "reason" in part {
    block(above: 16pt, sticky: true, muted(part.reason))
    block(below: 16pt, text(size: 8.5pt, part.caption))
  } else {
    block(breakable: false, width: 100%, above: 16pt, below: 16pt, {
      if part.figure == none { muted[This figure has no data yet.] } else {
        // A figure that is taller than the page shrinks to fit it.
        layout(room => {
          let whole = image(part.figure, width: if part.narrow { 3.4in } else { room.width })
          align(center, if measure(whole).height > 23cm { image(part.figure, height: 23cm) } else { whole })
        })
      }
      block(text(size: 8.5pt, part.caption))
    })
  }
}

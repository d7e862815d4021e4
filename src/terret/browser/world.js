({ queryAll(root) { const e = document.createElement("p"); e.setAttribute("answer", JSON.stringify(document.title)); return [e]; } })

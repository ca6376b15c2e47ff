package theme

// asciiGlyphs has a stand-in, one cell wide, for every glyph that the dashboard draws.
var asciiGlyphs = map[rune]rune{
	'╭': '+', '╮': '+', '╰': '+', '╯': '+', '─': '-', '│': '|', '┃': '#', '━': '=', '└': '`', '├': '|',
	'▌': '>', '▁': '_', '▂': '.', '▃': ',', '▄': '-', '▅': '=', '▆': '+', '▇': '*',
	'▲': '!', '◆': '?', '◌': 'o', '●': '*', '○': '-', '◐': '%', '✓': '+', '✗': 'x', '■': '#', '□': '/',
	'▶': '>', '▸': '>', '›': '>', '→': '>', '←': '<', '↑': '^', '↓': 'v', '…': '~', '·': '-', '×': 'x',
	'•': '*', '–': '-', '—': '-', '‖': '=', '“': '"', '”': '"', '\uFFFD': '?',
}

// Glyph returns r, or its stand-in when the theme is ASCII. Letters are never replaced.
func (t *Theme) Glyph(r rune) rune {
	if t.ascii {
		if plain, ok := asciiGlyphs[r]; ok {
			return plain
		}
	}
	return r
}

package document

import "github.com/flowpact/flowpact/internal/support/memory"

// TreeSize is about the most memory that a [Spec] takes to open the document.
func (d *Document) TreeSize() int {
	if jsonStart.Match(d.Source.Text) {
		return countNodes(d.Source.Text) * memory.Value
	}
	return countNodes(d.Source.Text) * memory.YAMLNode
}

// countNodes estimates, before the YAML library makes a tree of a text, how many nodes that
// will have. Every node follows an indicator. Those in quotes and comments count too, as to
// tell them apart would take a parser, so the estimate errs on the high side.
func countNodes(text []byte) (count int) {
	// inList is set while the innermost bracket is for certain a list's, whose items need no key.
	// paired is set while an entry has been counted with the value that may follow it.
	var inList, inComment, paired bool
	for i, c := range text {
		spaced := i+1 == len(text) || text[i+1] <= ' ' || text[i+1] >= 0x80
		switch c {
		case '[':
			count, inList, paired = count+1, !inComment, false
		case '{':
			count, inList, paired = count+2, false, true
		case ',':
			if count, paired = count+1, !inList; paired {
				count++
			}
		case ':':
			if !spaced && !isFlowEdge(text[i+1]) && (i == 0 || text[i-1] > ' ' && !isFlowEdge(text[i-1])) {
				break // It is inside a word, such as an address.
			}
			if !paired {
				count += 2
			}
			paired = false
		case '-':
			if spaced {
				count++
			}
		case '?':
			count += 2
		case '#':
			count, inList, inComment = count+1, false, true
		case ']', '}', '"', '\'':
			inList = false
		case '\n':
			inComment = false
		}
	}
	return count + 1
}

func isFlowEdge(c byte) bool {
	switch c {
	case ',', '[', ']', '{', '}', '"', '\'':
		return true
	}
	return false
}

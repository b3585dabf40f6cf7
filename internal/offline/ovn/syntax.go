package ovn

import (
	"iter"
	"strings"
)

// outside yields the offset of each byte that is in no string or comment, and how
// many brackets enclose it. A bracket does not enclose itself.
func outside(text string) iter.Seq2[int, int] {
	return func(yield func(offset, depth int) bool) {
		depth := 0
		for i := 0; i < len(text); i++ {
			if n := quoted(text[i:]); n > 0 {
				i += n - 1
				continue
			}
			if text[i] == ')' || text[i] == '}' {
				depth--
			}
			if !yield(i, depth) {
				return
			}
			if text[i] == '(' || text[i] == '{' {
				depth++
			}
		}
	}
}

// quoted returns the length of the string or comment that starts text, or 0.
func quoted(text string) int {
	switch {
	case text[0] == '"':
		for i := 1; i < len(text); i++ {
			switch text[i] {
			case '\\':
				i++
			case '"':
				return i + 1
			}
		}
		return len(text)
	case strings.HasPrefix(text, "/*"):
		comment, _, _ := strings.Cut(text[2:], "*/")
		return min(len(comment)+4, len(text))
	case strings.HasPrefix(text, "//"):
		line, _, more := strings.Cut(text, "\n")
		if more {
			return len(line)
		}
		return len(strings.TrimSuffix(strings.TrimSpace(line), ")")) // the listing added that ")"
	}
	return 0
}

// closing returns the offset of the bracket that closes one opened before text, or -1.
func closing(text string) int {
	for i, depth := range outside(text) {
		if depth < 0 && text[i] == ')' {
			return i
		}
	}
	return -1
}

// split cuts text at each separator that no bracket encloses.
func split(text, separator string) (parts []string) {
	start := 0
	for i, depth := range outside(text) {
		if depth == 0 && i >= start && strings.HasPrefix(text[i:], separator) {
			parts, start = append(parts, strings.TrimSpace(text[start:i])), i+len(separator)
		}
	}
	return append(parts, strings.TrimSpace(text[start:]))
}

func isBalanced(text string) bool { return closing(text+"\n)") == len(text)+1 }

// enclosed returns what is inside text, if all of that is in one pair of parentheses.
func enclosed(text string) (inner string, ok bool) {
	inner, ok = strings.CutPrefix(text, "(")
	if !ok || inner == "" || closing(inner) != len(inner)-1 {
		return "", false
	}
	return strings.TrimSpace(inner[:len(inner)-1]), true
}

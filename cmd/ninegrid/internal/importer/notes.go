package importer

import "fmt"

// maxNotes bounds the kinds of note, which a file could otherwise vary without end.
const maxNotes = 30

// notes counts remarks on rows, so that each is made once for the whole file.
type notes struct{ list []note }

type note struct {
	text        string
	line, count int
}

func (n *notes) add(line int, text string) {
	for i := range n.list {
		if n.list[i].text == text || i == maxNotes {
			n.list[i].count++
			return
		}
	}
	if len(n.list) == maxNotes {
		text = "left out or renamed: more than there is room to list"
	}
	n.list = append(n.list, note{text, line, 1})
}

// leaveOut records something in the file that import does not store.
func (n *notes) leaveOut(line int, what string) { n.add(line, "left out: "+what) }

func (n *notes) sentences() (sentences []string) {
	for _, note := range n.list {
		where := fmt.Sprintf("line %d", note.line)
		if note.count > 1 {
			where = fmt.Sprintf("%d times, from %s", note.count, where)
		}
		sentences = append(sentences, fmt.Sprintf("%s (%s)", note.text, where))
	}
	return sentences
}

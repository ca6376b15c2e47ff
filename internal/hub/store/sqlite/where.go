package sqlite

import (
	"fmt"
	"strconv"
	"strings"

	"inflight/internal/query"
)

// where is a filter as an SQL condition on the delegations table. Values are bound, never spelt out.
type where struct {
	strings.Builder
	arguments []any
	now       string
}

const liveSQL = "state IN ('waiting', 'running', 'held')"

func whereOf(filter query.Node, now int64) (*where, error) {
	w := &where{now: "(" + strconv.FormatInt(now, 10) + ")"}
	return w, w.node(filter)
}

func (w *where) node(node query.Node) error {
	switch node := node.(type) {
	case query.And:
		return w.join(node, " AND ")
	case query.Or:
		return w.join(node, " OR ")
	case query.Not:
		w.WriteString("NOT ")
		return w.join([]query.Node{node.Operand}, "")
	case query.Text:
		return w.text(node)
	case query.Compare:
		return w.compare(node)
	case query.Label:
		w.WriteString("EXISTS (SELECT 1 FROM json_each(labels) AS label WHERE label.key = ? AND ")
		w.arguments = append(w.arguments, node.Key)
		w.match("label.value", node.Pattern)
		w.WriteString(")")
		return nil
	}
	return fmt.Errorf("history cannot run a %T", node)
}

func (w *where) join(parts []query.Node, operator string) error {
	if len(parts) == 0 {
		w.WriteString("1")
		return nil
	}
	w.WriteString("(")
	for i, part := range parts {
		if i > 0 {
			w.WriteString(operator)
		}
		if err := w.node(part); err != nil {
			return err
		}
	}
	w.WriteString(")")
	return nil
}

func (w *where) text(text query.Text) error {
	switch _, stored := textColumnOf(text.Field); {
	case text.Field == query.Activity:
		w.match("iif(result != '', result, doing)", text.Pattern)
	case text.Field == query.ToID:
		w.match("lower(to_id)", text.Pattern)
	case stored:
		w.match(`"`+string(text.Field)+`"`, text.Pattern)
	case text.Field == query.Attention, text.Field == query.Unverified:
		w.match("''", text.Pattern)
	default:
		return fmt.Errorf("history does not keep %s", text.Field)
	}
	return nil
}

// match tests text that is folded already.
func (w *where) match(expression string, pattern query.Pattern) {
	switch {
	case len(pattern) == 1:
		w.WriteString(expression + " = ?")
		w.arguments = append(w.arguments, pattern[0])
	case len(pattern) == 3 && pattern[0] == "" && pattern[2] == "": // free text, where LIKE is slower
		w.WriteString("instr(" + expression + ", ?) > 0")
		w.arguments = append(w.arguments, pattern[1])
	default:
		w.WriteString(expression + ` LIKE ? ESCAPE '\'`)
		w.arguments = append(w.arguments, pattern.Like())
	}
}

func (w *where) compare(c query.Compare) error {
	var number string
	switch c.Field {
	case query.Admission:
		number = fmt.Sprintf("(key & %d)", maxAdmission)
	case query.Age:
		number = w.now + " - started"
	case query.Took:
		number = "iif(" + liveSQL + ", " + w.now + ", ended) - started"
	case query.Left:
		number = "deadline - " + w.now
	case query.Idle:
		number = w.now + " - last_activity"
	case query.Changes, query.Tokens, query.Cost:
		number = string(c.Field)
	default:
		return fmt.Errorf("history does not keep %s", c.Field)
	}
	// A missing number makes the test false, not NULL, so that its negation is true.
	fmt.Fprintf(w, "coalesce(%s %s ?, 0)", number, c.Op)
	w.arguments = append(w.arguments, c.Value)
	return nil
}

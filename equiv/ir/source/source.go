// Package source names places in the files that parsers are made from.
package source

import (
	"fmt"
	"regexp"
	"strconv"
)

// copyMarks are what the front end puts behind the name of a further copy of a state or a variable.
var copyMarks = regexp.MustCompile(`\$[0-9]+`)

// StateName gives a state, or some words about one, with the name that the source has for it.
func StateName(label string) string { return copyMarks.ReplaceAllString(label, "") }

// Pos is a place in a source file. Line and Column count from 1; zero means unknown.
type Pos struct {
	File   string `json:"file"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
}

// String gives file:line:column, leaving out the parts that are unknown.
func (p Pos) String() string {
	text := p.File
	if p.Line > 0 {
		text += ":" + strconv.Itoa(p.Line)
		if p.Column > 0 {
			text += ":" + strconv.Itoa(p.Column)
		}
	}
	return text
}

// Say puts the place, if it is known, in front of a message.
func (p Pos) Say(message string) string {
	if p.File == "" {
		return message
	}
	return p.String() + ": " + message
}

// Error is a fault in the user's input.
type Error struct {
	Pos     Pos
	Message string
	// Source is the line that Pos points into, if it is text.
	Source string
}

// Errorf returns an *Error at pos.
func Errorf(pos Pos, format string, args ...any) *Error {
	return &Error{Pos: pos, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Pos.Say(e.Message) }

package object

import (
	"fmt"
	"slices"
)

// Padding gives members for the bits of a layout that lie in no other.
func (l *Layout) Padding() (padding []Member) {
	isUsed := make([]bool, 8*l.Size)
	for _, member := range l.Members {
		for bit := range member.Width {
			isUsed[8*member.Offset+member.Shift+bit] = true
		}
	}
	for first := 0; first < len(isUsed); {
		width := slices.Index(isUsed[first:], true)
		if width < 0 {
			width = len(isUsed) - first
		}
		if width > 0 {
			padding = append(padding, Member{
				Path: fmt.Sprintf("(padding at bit %d)", first), Offset: first / 8, Shift: first % 8,
				Size: (first%8 + width + 7) / 8, Width: width,
			})
		}
		first += width + 1
	}
	return padding
}

package option

import (
	"fmt"
	"slices"
	"strings"
)

// Choose reads an option whose values are numbered as their names are listed. There must be at least two.
func Choose[T ~int](value *T, names []string, text []byte) error {
	index := slices.Index(names, string(text))
	if index < 0 {
		last := len(names) - 1
		return fmt.Errorf("want %s or %s", strings.Join(names[:last], ", "), names[last])
	}
	*value = T(index)
	return nil
}

package syntax

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

// readFile reads one byte more than the limit at most, which is enough for enter to refuse it.
func readFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, diag.WithoutPath(err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	return data, diag.WithoutPath(err)
}

// enter starts reading source, which was asked for at from.
func (p *preprocessor) enter(source Source, from position) {
	whole := position{file: p.fileIndex(source.Name)}
	p.includes++
	p.totalBytes += len(source.Data)
	switch {
	case len(source.Data) > maxFileBytes:
		p.failf(whole, "the file is larger than the limit of %d MiB", maxFileBytes>>20)
	case bytes.HasPrefix(source.Data, []byte("\xff\xfe")), bytes.HasPrefix(source.Data, []byte("\xfe\xff")):
		p.failf(whole, "the file is in UTF-16; save it as UTF-8")
	case bytes.IndexByte(source.Data, 0) >= 0:
		p.failf(whole, "the file holds a zero byte, so it is not P4 source text")
	case len(p.open) > maxIncludeDepth:
		p.failf(from, "includes nest deeper than the limit of %d; does a file include itself?", maxIncludeDepth)
	case p.includes > maxIncludes:
		p.failf(from, "more includes than the limit of %d", maxIncludes)
	case p.totalBytes > maxTotalBytes:
		p.failf(from, "the included text is larger than the limit of %d MiB", maxTotalBytes>>20)
	}
	index, seen := p.sourceAt[source.Name]
	if !seen {
		index = len(p.sources)
		p.sourceAt[source.Name] = index
		p.sources = append(p.sources, source)
	}
	scanner := newScanner(whole.file, string(source.Data))
	p.open = append(p.open, &openFile{scanner: scanner, source: index, firstVisit: !seen})
}

func (p *preprocessor) include(directive token, line []token) {
	if len(line) > 0 && line[0].kind == wordToken {
		line = p.expandAll(line, directive.pos)
	}
	var name string
	quoted := len(line) == 1 && line[0].kind == stringToken
	switch {
	case quoted:
		name = unquoted(line[0])
	case len(line) > 2 && line[0].text == "<" && line[len(line)-1].text == ">":
		name = spell(line[1 : len(line)-1])
	default:
		p.failf(directive.pos, `expected "file" or <file> after #include`)
	}
	source, skipped, err := p.resolve(name, quoted)
	if err != nil {
		p.failf(line[0].pos, "cannot include %s: %v", name, err)
	}
	if !skipped {
		p.enter(source, line[0].pos)
	}
}

// find looks beside the including file if the name is quoted, then in the user's directories, then
// among the built-in files.
func (p *preprocessor) find(name string, quoted bool) (Source, error) {
	dirs := p.options.IncludeDirs
	switch includer := p.sources[p.current().source]; {
	case filepath.IsAbs(name):
		dirs = []string{string(filepath.Separator)}
	case quoted && includer.Builtin:
		sibling := path.Join(path.Dir(strings.TrimPrefix(includer.Name, BuiltinPrefix)), name)
		if source, found := p.builtin(sibling); found {
			return source, nil
		}
	case quoted:
		dirs = append([]string{filepath.Dir(includer.Name)}, dirs...)
	}
	for _, dir := range dirs {
		candidate := locate(dir, name)
		// A file is read once, so that the recorded contents are the ones that were used.
		if index, seen := p.sourceAt[candidate]; seen {
			return p.sources[index], nil
		}
		info, err := os.Stat(candidate)
		switch {
		case errors.Is(err, fs.ErrPermission):
			return Source{}, fmt.Errorf("%s: %w", candidate, diag.WithoutPath(err))
		case err != nil || info.IsDir():
			continue
		case !info.Mode().IsRegular():
			return Source{}, errors.New("not a regular file")
		}
		data, err := readFile(candidate)
		return Source{Name: candidate, Data: data}, err
	}
	if source, found := p.builtin(path.Clean(name)); found {
		return source, nil
	}
	if strings.Contains(name, `\`) {
		return Source{}, errors.New("no such file; write / between directories")
	}
	return Source{}, fmt.Errorf("no such file; name its directory with %s", option.IncludeDirs)
}

// locate joins dir and name. After a symbolic link, .. is the parent of the link's target.
func locate(dir, name string) string {
	if strings.Contains(name, "..") && dir != "" {
		if resolved, err := filepath.EvalSymlinks(dir + string(filepath.Separator) + name); err == nil {
			return resolved
		}
	}
	return filepath.Join(dir, name)
}

func (p *preprocessor) builtin(name string) (Source, bool) {
	if p.options.Builtin == nil {
		return Source{}, false
	}
	data, err := fs.ReadFile(p.options.Builtin, name)
	return Source{Name: BuiltinPrefix + name, Data: data, Builtin: true}, err == nil
}

// identity is the same for all the names of a file.
func (s Source) identity() string {
	if absolute, err := filepath.Abs(s.Name); err == nil && !s.Builtin {
		if resolved, err := filepath.EvalSymlinks(absolute); err == nil {
			return resolved
		}
	}
	return s.Name
}

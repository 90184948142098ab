// Package syntax preprocesses and parses P4_16. Controls and actions are read only as far as their
// names, parameters and brackets, so a fault in one never blocks a parser.
package syntax

import (
	"io/fs"

	"github.com/parsegate/parsegate/internal/diag"
)

// Options says how to preprocess. The zero value works.
type Options struct {
	// IncludeDirs are searched in order, after the including file's directory for the "" form.
	IncludeDirs []string
	// Defines are NAME, NAME=BODY or NAME(A,B)=BODY, as after -D.
	Defines []string
	// Builtin is searched last, for both forms of #include.
	Builtin fs.FS
	// Replay, if set, takes the place of the files. The text and Defines must be those that it came from.
	Replay *Includes
}

// BuiltinPrefix starts the name of every file that came from Options.Builtin.
const BuiltinPrefix = "<builtin>/"

// File is a program with its includes.
type File struct {
	Decls []Decl
	// Sources lists each file once, in the order first read, starting with the main one.
	Sources  Sources
	Includes *Includes

	types map[string]bool
}

// ParseFile preprocesses and parses the file at path. Faults in the text, and text past a limit,
// give a *diag.Error with its source line.
func ParseFile(path string, options Options) (*File, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, diag.Errorf(diag.Pos{File: path}, "%v", err)
	}
	return Parse(path, data, options)
}

// Parse is ParseFile for text that is already in memory.
func Parse(name string, data []byte, options Options) (*File, error) {
	file := &File{types: map[string]bool{}}
	pre := newPreprocessor(options)
	err := catch(func() {
		pre.run(Source{Name: name, Data: data})
		file.Decls = newParser(pre.output, pre.files, file.types).program()
	})
	if err == nil {
		file.Sources, file.Includes = pre.sources, &Includes{pre.included}
		return file, nil
	}
	evidence, isOld := findP414(pre.output)
	if len(pre.output) == 0 && len(pre.sources) > 0 {
		// A P4_14 program usually stops at its first line, on an include of its own architecture.
		evidence, isOld = findP414(scanAll(pre.fileIndex(name), string(data)))
	}
	if isOld {
		err = diag.Errorf(evidence.pos.in(pre.files),
			"this is P4_14, and parsegate reads only P4_16; p4c can convert it: p4test --std p4-14 --pp new.p4 old.p4")
	}
	return nil, pre.sources.Explain(err)
}

// ParseExpr parses one expression, which may be a keyset: _, a &&& b or a .. b. Positions carry
// name, such as that of an option. The text is not preprocessed. Casts may name the types of scope,
// which may be nil.
func ParseExpr(name, text string, scope *File) (Expr, error) {
	return parseFragment(name, text, scope, (*parser).keyset)
}

func parseFragment[T any](name, text string, scope *File, parse func(*parser) T) (T, error) {
	var types map[string]bool
	if scope != nil {
		types = scope.types
	}
	p := newParser(scanAll(0, text), []string{name}, types)
	var result, none T
	err := catch(func() {
		result = parse(p)
		if p.tok.kind != endToken {
			p.expected("an operator or the end")
		}
	})
	if err != nil {
		return none, Sources{{Name: name, Data: []byte(text)}}.Explain(err)
	}
	return result, nil
}

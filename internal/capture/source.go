package capture

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/parsegate/parsegate/internal/diag"
)

// bufferSize suits sequential reads. Longer pieces go through source.long.
const bufferSize = 128 << 10

// source hands out the pieces of a file, and knows where it is for the sake of errors.
type source struct {
	name     string
	buffer   *bufio.Reader
	long     []byte
	unzipped bool
	// offset is the next byte to be taken, and start the first of the record being read.
	offset, start int64
}

func newSource(name string, input io.Reader) *source {
	return &source{name: name, buffer: bufio.NewReaderSize(&stickyReader{input: input}, bufferSize)}
}

// stickyReader repeats its first error, which bufio reports only once.
type stickyReader struct {
	input io.Reader
	err   error
}

func (s *stickyReader) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.input.Read(p)
	}
	return n, s.err
}

// atEnd starts a record, and reports whether the file ends cleanly instead.
func (s *source) atEnd() bool {
	s.start = s.offset
	_, err := s.buffer.Peek(1)
	return errors.Is(err, io.EOF)
}

func (s *source) peek(n int, what string) ([]byte, error) {
	piece, err := s.buffer.Peek(n)
	if err != nil {
		return nil, s.failure(what, err)
	}
	return piece, nil
}

// buffered returns what has been read from the file but not taken.
func (s *source) buffered() []byte {
	piece, _ := s.buffer.Peek(s.buffer.Buffered())
	return piece
}

// take returns the next n bytes, which last until the source is next used. Callers bound n.
func (s *source) take(n int, what string) ([]byte, error) {
	if n <= bufferSize {
		piece, err := s.peek(n, what)
		if err != nil {
			return nil, err
		}
		return piece, s.skip(n, what)
	}
	if cap(s.long) < n {
		s.long = make([]byte, n)
	}
	if _, err := io.ReadFull(s.buffer, s.long[:n]); err != nil {
		return nil, s.failure(what, err)
	}
	s.offset += int64(n)
	return s.long[:n], nil
}

func (s *source) skip(n int, what string) error {
	if _, err := s.buffer.Discard(n); err != nil {
		return s.failure(what, err)
	}
	s.offset += int64(n)
	return nil
}

// Fault is why a capture cannot be read past some point. The packets before it stand.
type Fault struct {
	// IsCut says that the file only ends too soon, as when its writer was killed or is still at work.
	// No whole packet is then missed.
	IsCut bool
	cause *diag.Error
}

func (f *Fault) Error() string { return f.cause.Error() }

func (f *Fault) Unwrap() error { return f.cause }

// IsFault reports whether err is a *Fault.
func IsFault(err error) bool {
	_, ok := errors.AsType[*Fault](err)
	return ok
}

// IsCut reports whether err is the *Fault of a file that ends too soon.
func IsCut(err error) bool {
	fault, ok := errors.AsType[*Fault](err)
	return ok && fault.IsCut
}

func (s *source) failure(what string, err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return &Fault{IsCut: true, cause: s.locate("the capture is cut off in " + what)}
	}
	return s.errorf("cannot read %s: %v", what, diag.WithoutPath(err))
}

// errorf reports a fault in the record being read.
func (s *source) errorf(format string, args ...any) error {
	return &Fault{cause: s.locate(fmt.Sprintf(format, args...))}
}

func (s *source) locate(message string) *diag.Error {
	where := fmt.Sprintf("offset %d", s.start)
	if s.unzipped {
		where += " after gunzip"
	}
	return diag.Errorf(diag.Pos{File: s.name}, "%s: %s", where, message)
}

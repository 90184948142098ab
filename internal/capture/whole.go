package capture

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// Verify reads a capture to its end, and gives the fault that stops it if there is one.
func Verify(path string) error {
	reader, err := Open(path, Options{})
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }()
	for _, err := range reader.All() {
		if err != nil {
			return err
		}
	}
	return nil
}

// ReadFrames loads a small capture whole. A packet that would be skipped is an error.
func ReadFrames(path string) ([][]byte, error) {
	reader, err := Open(path, Options{})
	if err != nil {
		return nil, err
	}
	defer func() { _ = reader.Close() }()
	var frames [][]byte
	for {
		packet, err := reader.Next()
		for reason := range reader.stats.Skipped {
			return nil, fmt.Errorf("%s: packet %d: %s", path, len(frames)+1, reason)
		}
		if errors.Is(err, io.EOF) {
			return frames, nil
		}
		if err != nil {
			return nil, err
		}
		frames = append(frames, bytes.Clone(packet.Data))
	}
}

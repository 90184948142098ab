package capture

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

// inBatches reads a file as replay does, with or without AddPlain, and describes all that it met.
func inBatches(t *testing.T, input io.Reader, withPlain bool) (description string, plain int) {
	const most, shortest, longest, room = 3, 5, 64, 200
	reader, err := NewReader("x", input)
	if err != nil {
		return err.Error(), 0
	}
	var packets []string
	for err == nil {
		batch := NewBatch(room)
		if withPlain {
			reader.AddPlain(batch, most, shortest, longest)
			plain += len(batch.Frames)
		}
		for _, frame := range batch.Frames {
			if len(batch.Frames) > most || len(frame) < shortest || len(frame) > longest || cap(batch.storage) != room {
				t.Fatalf("a limit is passed by %q", batch.Frames)
			}
		}
		var packet Packet
		packet, err = reader.Next()
		if err == nil {
			batch.Add(packet)
		}
		for i, frame := range batch.Frames {
			packets = append(packets, fmt.Sprintf("%d %q", batch.Numbers[i], frame))
		}
	}
	return fmt.Sprint(packets, reader.Stats(), err), plain
}

func TestAddPlainAgreesWithNext(t *testing.T) {
	packets := []string{frame, frame + "x", "runt", frame, strings.Repeat("long", 20), frame, frame, frame, frame, frame}
	blocks := section + device(1, "") + device(101, "")
	for _, packet := range packets {
		blocks += enhanced(0, packet, "")
	}
	blocks += block(blockCustom, "") + enhanced(1, ipv4, "") + enhanced(0, frame, "")
	files := []string{pcapFile(1, frame) + pcapFile(1, frame)}
	for _, test := range goodFiles {
		files = append(files, test.file)
	}
	for _, file := range []string{pcapFile(1, packets...), blocks} {
		if _, plain := inBatches(t, strings.NewReader(file), true); plain < len(packets)/2 {
			t.Errorf("only %d packets are plain", plain)
		}
		// Every cut, and damage to every byte.
		for i := range len(file) {
			files = append(files, file[:i+1], file[:i]+string([]byte{file[i] ^ 4})+file[i+1:])
		}
	}
	for _, file := range files {
		want, _ := inBatches(t, strings.NewReader(file), false)
		for _, input := range []io.Reader{strings.NewReader(file), iotest.OneByteReader(strings.NewReader(file))} {
			if got, _ := inBatches(t, input, true); got != want {
				t.Fatalf("%q:\n got %s\nwant %s", file, got, want)
			}
		}
	}
}

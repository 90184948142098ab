package link

import (
	"bytes"
	"encoding/binary"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/parsegate/parsegate/internal/testenv"
)

func TestReceiverTellsSwitchesWhereItIs(t *testing.T) {
	s := prove(t, testenv.BaselineSpec(t, "filter"), "none")
	pair, from, to := newPair(t)
	var socket int
	err := from.do(func() (err error) {
		socket, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW, int(binary.NativeEndian.Uint16([]byte{0x88, 0xb5})))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	closeLater(t, func() error { return unix.Close(socket) })
	closeLater(t, testenv.Must(Attach(s.Parser, to))(t).Close)
	if err := unix.SetsockoptTimeval(socket, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Sec: 10}); err != nil {
		t.Fatal(err)
	}
	frame := make([]byte, 100)
	for err = unix.EINTR; err == unix.EINTR; {
		_, err = unix.Read(socket, frame)
	}
	if err != nil || !bytes.Equal(frame[6:12], pair.Receiver.MAC) {
		t.Errorf("got %x, %v", frame, err)
	}
}

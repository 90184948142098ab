package link

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"time"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

// The sender opens with hello, and the receiver answers with its greeting. Each further byte from
// the sender asks for the counts. Answers are lines of JSON. Nothing that is sent can change the
// receiver, so there is no authentication.
const (
	hello = "parsegate bench 2\n"
	// answerPatience bounds each exchange.
	answerPatience = 10 * time.Second
)

// Serve lets one sender on another machine read the counts, and returns when that sender is done.
// Connections that do not begin like a sender's are closed and ignored.
func (c *Counter) Serve(ctx context.Context, listener net.Listener) error {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		connection, err := listener.Accept()
		if err != nil {
			return errors.Join(context.Cause(ctx), diag.Machinef("cannot wait for a sender: %v", err))
		}
		if served, err := c.session(ctx, connection); served {
			return err
		}
	}
}

func (c *Counter) session(ctx context.Context, connection net.Conn) (served bool, err error) {
	defer func() { _ = connection.Close() }()
	defer context.AfterFunc(ctx, func() { _ = connection.Close() })()
	opening := make([]byte, len(hello))
	_ = connection.SetDeadline(time.Now().Add(answerPatience))
	if _, err := io.ReadFull(connection, opening); err != nil || string(opening) != hello {
		return false, nil
	}
	// A trial may be long. TCP's keep-alive notices a sender that has gone.
	_ = connection.SetDeadline(time.Time{})
	encoder := json.NewEncoder(connection)
	for err = encoder.Encode(c.greeting()); err == nil; {
		_, err = connection.Read(opening[:1])
		if err != nil {
			break
		}
		counts, countErr := c.Count()
		if countErr != nil {
			return true, countErr
		}
		err = encoder.Encode(counts)
	}
	if errors.Is(err, io.EOF) {
		return true, nil
	}
	return true, diag.Machinef("lost the sender: %v", err)
}

// Remote is a Counter on another machine.
type Remote struct {
	connection net.Conn
	lines      *bufio.Scanner
	greeted    greeting
}

// Dial connects to the address on which a Counter serves.
func Dial(address string) (*Remote, error) {
	connection, err := net.DialTimeout("tcp", address, answerPatience)
	if err != nil {
		return nil, diag.Machinef("cannot reach the receiver: %v; start it first, with %s", err, option.Receive)
	}
	r := &Remote{connection: connection, lines: bufio.NewScanner(connection)}
	if err := ask(r, hello, &r.greeted); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func ask[Answer greeting | Counts](r *Remote, question string, answer *Answer) error {
	err := r.connection.SetDeadline(time.Now().Add(answerPatience))
	if err == nil {
		_, err = io.WriteString(r.connection, question)
	}
	switch {
	case err != nil:
	case r.lines.Scan():
		err = json.Unmarshal(r.lines.Bytes(), answer)
	case r.lines.Err() != nil:
		err = r.lines.Err()
	default:
		err = errors.New("it closed the connection")
	}
	if err != nil {
		return diag.Machinef("%s does not answer as a parsegate receiver: %v", r.connection.RemoteAddr(), err)
	}
	return nil
}

func (r *Remote) greeting() greeting { return r.greeted }

// Count asks the other machine.
func (r *Remote) Count() (counts Counts, err error) {
	err = ask(r, "?", &counts)
	return counts, err
}

// Close ends the session, and with it the other machine's Serve.
func (r *Remote) Close() error { return r.connection.Close() }

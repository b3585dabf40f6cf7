// Package ovsdb reads, follows and changes the database of Open vSwitch, by the
// protocol of RFC 7047.
//
// Only that database knows a port's whole name, its bond and its iface-id, and
// how a bridge reaches its controllers. The package knows nothing of rules.
package ovsdb

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	database = "Open_vSwitch"
	// writeTimeout is how long a server may leave a message unread.
	writeTimeout = 30 * time.Second
)

// RunDir returns the directory of the local switch's sockets, as ovs-vsctl finds it.
func RunDir() string { return cmp.Or(os.Getenv("OVS_RUNDIR"), "/var/run/openvswitch") }

// LocalSocket returns the path of the local database's socket.
func LocalSocket() string { return filepath.Join(RunDir(), "db.sock") }

// A Conn is a connection to a database server. It is safe for concurrent use.
type Conn struct {
	// dir holds the sockets of a server that was dialled.
	dir    string
	socket net.Conn
	life   context.Context
	end    context.CancelCauseFunc
	// stopped is closed when the read loop has ended.
	stopped chan struct{}

	mu     sync.Mutex
	lastID uint64
	// calls holds what to do with the reply to each open request.
	calls map[uint64]func(message)
	// update takes the notifications of the monitor.
	update func(json.RawMessage) error
}

// A message is a request, a notification or a reply of JSON-RPC 1.0.
type message struct {
	ID     json.RawMessage   `json:"id"`
	Method string            `json:"method,omitzero"`
	Params []json.RawMessage `json:"params,omitzero"`
	Result json.RawMessage   `json:"result,omitzero"`
	Error  json.RawMessage   `json:"error,omitzero"`
}

// Dial connects to the server at a Unix socket.
func Dial(ctx context.Context, path string) (*Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err != nil {
		return nil, err
	}
	c := NewConn(socket)
	c.dir = filepath.Dir(path)
	return c, nil
}

// NewConn speaks to the server at the far end of a socket, whichever side has connected.
func NewConn(socket net.Conn) *Conn {
	c := &Conn{socket: socket, stopped: make(chan struct{}), calls: map[uint64]func(message){}}
	c.life, c.end = context.WithCancelCause(context.Background())
	go func() {
		defer close(c.stopped)
		c.end(c.read())
		_ = socket.Close()
	}()
	return c
}

// Close ends the connection.
func (c *Conn) Close() {
	c.end(net.ErrClosed)
	_ = c.socket.Close()
	<-c.stopped
}

func (c *Conn) read() error {
	decoder := json.NewDecoder(c.socket)
	for {
		var m message
		if err := decoder.Decode(&m); err != nil {
			return fmt.Errorf("the connection to the database has ended: %w", err)
		}
		if err := c.take(m); err != nil {
			return err
		}
	}
}

func (c *Conn) take(m message) error {
	if m.Method == "echo" {
		params, _ := json.Marshal(m.Params) // They were JSON a moment ago.
		return c.send(message{ID: m.ID, Result: params, Error: json.RawMessage("null")})
	}
	var id uint64
	_ = json.Unmarshal(m.ID, &id) // No request of ours has the id 0.
	c.mu.Lock()
	reply, update := c.calls[id], c.update
	delete(c.calls, id)
	c.mu.Unlock()
	switch {
	case m.Method == "update" && len(m.Params) == 2 && update != nil:
		return update(m.Params[1])
	case m.Method == "" && reply != nil:
		reply(m)
	}
	return nil
}

func (c *Conn) send(m message) error {
	text, err := json.Marshal(m)
	if err == nil {
		_ = c.socket.SetWriteDeadline(time.Now().Add(writeTimeout)) // A closed socket fails the write too.
		_, err = c.socket.Write(text)
	}
	return err
}

// call sends a request, and gives its result to accept. That runs on the read
// loop, so it comes before any later notification.
func (c *Conn) call(ctx context.Context, accept func(json.RawMessage) error, method string, params ...json.RawMessage) error {
	done := make(chan error, 1)
	c.mu.Lock()
	c.lastID++
	id := c.lastID
	c.calls[id] = func(m message) {
		if len(m.Error) > 0 && string(m.Error) != "null" {
			done <- fmt.Errorf("the database refuses %s: %s", method, m.Error)
		} else {
			done <- accept(m.Result)
		}
	}
	c.mu.Unlock()
	if err := c.send(message{ID: encode(id), Method: method, Params: append([]json.RawMessage{}, params...)}); err != nil {
		return err
	}
	select {
	case err := <-done:
		return err
	case <-c.life.Done():
		return context.Cause(c.life)
	case <-ctx.Done():
		return errors.Join(errors.New("the database does not answer"), ctx.Err())
	}
}

// encode is for this package's own types, which always have a JSON form.
func encode[T any](value T) json.RawMessage {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

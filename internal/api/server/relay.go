package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"sync/atomic"
	"time"

	"github.com/flowpact/flowpact/internal/api"
	"github.com/flowpact/flowpact/internal/store"
)

// relayedHeader keeps a request from going round in circles.
const relayedHeader = "Flowpact-Relayed"

const connectTimeout = 3 * time.Second

// A relay passes requests on to the leader of one term, which checks their tokens.
type relay struct {
	leader    store.Leader
	transport *http.Transport
	errorLog  *log.Logger
	// life ends with the term, and so do the requests that a paused leader would hold for ever.
	life context.Context
	end  context.CancelFunc
}

func newRelay(leader store.Leader, errorLog *log.Logger) *relay {
	r := &relay{leader: leader, errorLog: errorLog, transport: &http.Transport{
		DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSHandshakeTimeout: connectTimeout,
		MaxIdleConnsPerHost: 32, IdleConnTimeout: idleTimeout / 2, DisableCompression: true,
		// The leader has named its very certificate in etcd, which is trusted more than any authority.
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
			if fingerprint(state.PeerCertificates[0].Raw) != leader.Certificate {
				return errors.New("its certificate is not the one that the leader has named in etcd")
			}
			return nil
		}},
	}}
	r.life, r.end = context.WithCancel(context.Background())
	return r
}

func (r *relay) close() {
	r.end()
	r.transport.CloseIdleConnections()
}

// pass answers a request, or else returns an error and the request can be tried
// again. A read, which may have no end, is cut short when serving ends.
func (r *relay) pass(serving context.Context, w http.ResponseWriter, request *http.Request) (retry error) {
	ctx, cancel := context.WithCancel(request.Context())
	defer cancel()
	defer context.AfterFunc(r.life, cancel)()
	if reads(request) {
		defer context.AfterFunc(serving, cancel)()
	}
	var sent atomic.Bool
	outgoing := request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sent.Store(true) }}))
	outgoing.Body = io.NopCloser(request.Body) // A failed try must leave it open.

	proxy := httputil.ReverseProxy{
		Rewrite: r.rewrite, Transport: r.transport, ErrorLog: r.errorLog, FlushInterval: -1,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if !sent.Load() || reads(request) {
				retry = fmt.Errorf("%s: %w", r.leader.Address, err)
				return
			}
			api.Refuse(w, request, store.Uncertain(fmt.Errorf("the leader at %s was lost before it answered", r.leader.Address)))
		},
	}
	proxy.ServeHTTP(w, outgoing)
	return retry
}

// rewrite keeps the Host and the query as they came, and tells the scheme, for the links in Neutron's replies.
func (r *relay) rewrite(request *httputil.ProxyRequest) {
	out := request.Out
	out.URL.Scheme, out.URL.Host, out.URL.RawQuery = "http", r.leader.Address, request.In.URL.RawQuery
	if r.leader.Certificate != "" {
		out.URL.Scheme = "https"
	}
	if request.In.TLS != nil || request.In.Header.Get("X-Forwarded-Proto") == "https" {
		out.Header.Set("X-Forwarded-Proto", "https")
	}
	out.Header.Set(relayedHeader, "1")
}

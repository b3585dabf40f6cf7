// Package metadata passes machines' HTTP requests on to a metadata server, and tells it who is asking.
//
// TCP ends in the controller, from frames that the switch hands over. So no host
// needs an interface on a tenant's network, and networks may use the same addresses.
package metadata

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/flowpact/flowpact/module"
)

// Settings say where requests come to and go to.
type Settings struct {
	// Address is the IPv4 address and port that machines ask.
	Address  netip.AddrPort
	Upstream *url.URL
	// Secret is the key of X-Instance-ID-Signature.
	Secret string
}

// On reports whether there is to be a proxy at all.
func (s Settings) On() bool { return s.Address.IsValid() && s.Upstream != nil }

// Validate refuses settings that cannot work.
func (s Settings) Validate() error {
	switch address := s.Address.Addr(); {
	case !s.Address.IsValid() && s.Upstream == nil:
		return nil
	case !s.On():
		return errors.New("the metadata proxy needs both an address and an upstream")
	case !address.Is4() || address.IsUnspecified() || address.IsMulticast() || address.IsLoopback() || s.Address.Port() == 0:
		return fmt.Errorf("the metadata address %v is not an IPv4 address and port that machines can ask", s.Address)
	case s.Upstream.Scheme != "http" && s.Upstream.Scheme != "https" || s.Upstream.Hostname() == "":
		return fmt.Errorf("the metadata upstream %q is not a URL such as http://192.0.2.1:8775", s.Upstream.Redacted())
	}
	return nil
}

// Requests matches the packets that are for the proxy.
func (s Settings) Requests() module.Match {
	return module.And(module.IP4Dst.Is(s.Address.Addr()), module.TCP.DstPort().Is(uint32(s.Address.Port())))
}

// A Client is a machine, identified by where its frames entered the switch.
type Client struct {
	// Place tells it from others that have the same address.
	Place             string
	Instance, Project string
}

// A Proxy serves any number of networks. It runs nothing while it has no connection.
type Proxy struct {
	settings  Settings
	transport *http.Transport
	life      context.Context

	mu          sync.Mutex
	connections map[connectionKey]*connection
	open        map[Client]int
}

// New returns a proxy for valid settings. Its connections end with life.
func New(life context.Context, s Settings) *Proxy {
	return &Proxy{
		settings: s, life: life, connections: map[connectionKey]*connection{}, open: map[Client]int{},
		transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true},
	}
}

const maxBody = 1 << 20

// passedHeaders are the only headers of a client that go upstream. Removing only the proxy's own would
// let a client send X_Instance_ID, which WSGI reads as X-Instance-ID, and Nova's X-Metadata-Provider.
var passedHeaders = []string{"Accept", "Accept-Encoding", "Content-Type", "User-Agent"}

// handler serves the request of one connection, for as long as life lasts.
func (p *Proxy) handler(life context.Context, client Client, from netip.Addr, log *slog.Logger) http.Handler {
	signature := hmac.New(sha256.New, []byte(p.settings.Secret))
	signature.Write([]byte(client.Instance))
	upstream := &httputil.ReverseProxy{
		Transport: p.transport,
		ErrorLog:  slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(p.settings.Upstream)
			header := http.Header{}
			for _, name := range passedHeaders {
				if values := r.Out.Header[name]; values != nil {
					header[name] = values
				}
			}
			header.Set("X-Instance-ID", client.Instance)
			header.Set("X-Instance-ID-Signature", hex.EncodeToString(signature.Sum(nil)))
			header.Set("X-Tenant-ID", client.Project)
			header.Set("X-Forwarded-For", from.String())
			r.Out.Header, r.Out.Trailer = header, nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if errors.As(err, new(*http.MaxBytesError)) {
				http.Error(w, "the request is too large", http.StatusRequestEntityTooLarge)
				return
			}
			log.Warn("the metadata server did not answer", "instance", client.Instance, "error", err)
			http.Error(w, "the metadata server did not answer", http.StatusBadGateway)
		},
	}
	return http.MaxBytesHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case client.Instance == "":
			http.Error(w, "no instance is known at this address", http.StatusNotFound)
		case !strings.HasPrefix(r.URL.Path, "/") || slices.Contains(strings.Split(r.URL.Path, "/"), ".."):
			http.Error(w, "the path must start at / and stay below it", http.StatusBadRequest)
		default:
			// The request's own context would end when a client merely shuts its sending side.
			upstream.ServeHTTP(w, r.WithContext(life))
		}
	}), maxBody)
}

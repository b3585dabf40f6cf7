package cli

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/problem"
)

// ask makes one request of the controller.
func ask[T any](request func(*client.Client) (*T, error)) (*T, error) {
	awaitOwnController()
	c, err := client.FromEnvironment()
	if err != nil {
		return nil, problem.New(http.StatusBadRequest, err.Error())
	}
	reply, err := request(c)
	if _, answered := errors.AsType[*client.Error](err); err == nil || answered {
		return reply, err
	}
	advice := `Start one with "flowpact serve", or set FLOWPACT_SERVER.`
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		advice = "Set FLOWPACT_CA to the file of the authority that signed its certificate, and use a name or address that this lists."
	} else if brokeOff(err) {
		advice = `The connection broke. A change is made whole or not at all: see "flowpact list", or apply it again.`
	}
	return nil, problem.New(http.StatusServiceUnavailable, err.Error()+"\n"+advice)
}

// brokeOff reports whether a request failed after it may have been received.
func brokeOff(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || (ok && failure.Op != "dial")
}

// startWait is how long a command gives the user's own controller to start.
const startWait = 2 * time.Second

// awaitOwnController lets a command follow "flowpact serve &" at once, as it does
// in a script or a paste. A controller leaves its token when it is listening.
func awaitOwnController() {
	if os.Getenv("FLOWPACT_SERVER") != "" || os.Getenv("FLOWPACT_TOKEN") != "" {
		return
	}
	address := netip.MustParseAddrPort(client.DefaultServer)
	for deadline := time.Now().Add(startWait); client.LocalToken(address) == "" && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
}

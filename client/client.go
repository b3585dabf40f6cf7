// Package client talks to a flowpact controller over its HTTP API.
//
// Its types are the API's JSON, and what the CLI prints under --json. Later
// versions add keys and values to them, but change and remove none.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/flowpact/flowpact/internal/support/textfile"
)

// A Client is safe for concurrent use. A request that the server refuses
// returns an [*Error].
type Client struct {
	// HTTP sends the requests. Replace it before the first one, if at all.
	HTTP *http.Client

	server *url.URL
	token  string
	// ifMatch is the ETag that changes rest on, if any.
	ifMatch string
}

// New returns a client of the server at an address such as "127.0.0.1:9696" or
// "https://example.net/flowpact".
func New(server, token string) (*Client, error) {
	address := server
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, fmt.Errorf("server %q is neither HOST:PORT nor an http or https URL", server)
	}
	return &Client{HTTP: http.DefaultClient, server: u, token: strings.TrimSpace(string(textfile.Decode([]byte(token))))}, nil
}

// IfRevision returns a client that applies, plans, appends to or deletes one document
// only while that has a [Transaction.Revision]. Zero means that there is no such
// document. Otherwise the request fails with status 412, and [Error.Stale] says who
// changed it. In a change to several documents, give each the key "revision" instead.
func (c *Client) IfRevision(revision uint64) *Client {
	conditional := *c
	conditional.ifMatch = strconv.Quote(strconv.FormatUint(revision, 10))
	return &conditional
}

// Apply makes a change, and returns once the connected switches have committed
// it. A change that conflicts is no error: see [Report.Accepted].
func (c *Client) Apply(ctx context.Context, change Change) (*Report, error) {
	return c.change(ctx, change, false)
}

// Plan tells what [Client.Apply] would do, and changes nothing.
func (c *Client) Plan(ctx context.Context, change Change) (*Report, error) {
	return c.change(ctx, change, true)
}

func (c *Client) change(ctx context.Context, change Change, dryRun bool) (*Report, error) {
	query := url.Values{"dry_run": {strconv.FormatBool(dryRun)}}
	if len(change.Files) != 1 || len(change.Delete) > 0 || change.Files[0].Content == "" ||
		change.Force || change.Trace != nil || change.Set != "" || change.ConfirmSeconds != 0 {
		return call[Report](ctx, c, http.MethodPost, "changes", query, &change)
	}
	// Quoting a large file, and reading it back, would take longer than parsing it.
	query.Set("file", change.Files[0].Name)
	return c.submit(ctx, "transactions", query, []byte(change.Files[0].Content))
}

// Append adds one rule, or a list of them, to the end of a transaction of raw
// rules. Its cost does not depend on the rules that are there.
func (c *Client) Append(ctx context.Context, transaction string, rules File) (*Report, error) {
	return c.appendRules(ctx, transaction, rules, false)
}

// PlanAppend tells what [Client.Append] would do, and changes nothing.
func (c *Client) PlanAppend(ctx context.Context, transaction string, rules File) (*Report, error) {
	return c.appendRules(ctx, transaction, rules, true)
}

func (c *Client) appendRules(ctx context.Context, transaction string, rules File, dryRun bool) (*Report, error) {
	path, err := pathOf("transaction", transaction)
	if err != nil {
		return nil, err
	}
	return c.submit(ctx, path+"/rules", url.Values{"file": {rules.Name}, "dry_run": {strconv.FormatBool(dryRun)}}, []byte(rules.Content))
}

// submit posts a change that is no [Change].
func (c *Client) submit(ctx context.Context, path string, query url.Values, body []byte) (*Report, error) {
	response, err := c.send(ctx, http.MethodPost, path, query, body, http.StatusConflict)
	if err != nil {
		return nil, err
	}
	return decode[Report](c, response.Body)
}

// Delete removes transactions as one change.
func (c *Client) Delete(ctx context.Context, names ...string) (*Report, error) {
	return c.Apply(ctx, Change{Delete: names})
}

// Transactions lists the live transactions.
func (c *Client) Transactions(ctx context.Context) (*TransactionList, error) {
	return get[TransactionList](ctx, c, "transactions", nil)
}

// Transaction returns one transaction with its document and findings.
func (c *Client) Transaction(ctx context.Context, name string) (*TransactionDetail, error) {
	path, err := pathOf("transaction", name)
	if err != nil {
		return nil, err
	}
	return get[TransactionDetail](ctx, c, path, nil)
}

// pathOf refuses a name that, as a path, would lead to another resource.
func pathOf(kind, name string) (string, error) {
	if strings.Trim(name, "./") == "" {
		return "", &Error{Status: http.StatusNotFound, Title: "Not Found", Detail: fmt.Sprintf("no %s is named %q", kind, name)}
	}
	return kind + "s/" + url.PathEscape(name), nil
}

// Switches lists the switches that have ever connected.
func (c *Client) Switches(ctx context.Context) (*SwitchList, error) {
	return get[SwitchList](ctx, c, "switches", nil)
}

// Flows lists the flows of connected switches, with fresh counters.
func (c *Client) Flows(ctx context.Context, filter FlowFilter) (*FlowList, error) {
	return get[FlowList](ctx, c, "flows", url.Values{"switch": {filter.Switch}, "transaction": {filter.Transaction}})
}

// Trace follows a packet, written as a match, through the chain of a switch.
// The switch may be empty unless chains differ.
func (c *Client) Trace(ctx context.Context, packet, onSwitch string) (*Trace, error) {
	return get[Trace](ctx, c, "trace", url.Values{"packet": {packet}, "switch": {onSwitch}})
}

// Explain describes the rule named "transaction/id" in the chain of a switch,
// or, if the switch is empty, in the first chain that has the rule.
func (c *Client) Explain(ctx context.Context, rule, onSwitch string) (*Explanation, error) {
	return get[Explanation](ctx, c, "explain", url.Values{"rule": {rule}, "switch": {onSwitch}})
}

func get[Reply any](ctx context.Context, c *Client, path string, query url.Values) (*Reply, error) {
	return call[Reply](ctx, c, http.MethodGet, path, query, nil)
}

func call[Reply any](ctx context.Context, c *Client, method, path string, query url.Values, change *Change) (*Reply, error) {
	var body bytes.Buffer
	if change != nil {
		encoder := json.NewEncoder(&body)
		encoder.SetEscapeHTML(false) // Matches are full of &, < and >.
		if err := encoder.Encode(change); err != nil {
			return nil, err
		}
	}
	var rejected []int
	if change != nil {
		rejected = []int{http.StatusConflict}
	}
	response, err := c.send(ctx, method, path, query, body.Bytes(), rejected...)
	if err != nil {
		return nil, err
	}
	return decode[Reply](c, response.Body)
}

// decode reads a body, and closes it.
func decode[Reply any](c *Client, body io.ReadCloser) (*Reply, error) {
	defer func() { _ = body.Close() }()
	var reply Reply
	if err := json.NewDecoder(body).Decode(&reply); err != nil {
		return nil, c.unreadable(err)
	}
	return &reply, nil
}

// send makes a request, and returns a response of status 200 or one of the others.
func (c *Client) send(ctx context.Context, method, path string, query url.Values, body []byte, others ...int) (*http.Response, error) {
	target := c.server.JoinPath("v1", path)
	target.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.ifMatch != "" && method != http.MethodGet {
		request.Header.Set("If-Match", c.ifMatch)
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.HTTP.Do(request)
	if err != nil {
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err
		}
		return nil, fmt.Errorf("no answer from the controller at %s: %w", c.server.Redacted(), err)
	}
	if response.StatusCode != http.StatusOK && !slices.Contains(others, response.StatusCode) {
		defer func() { _ = response.Body.Close() }()
		return nil, c.problem(response)
	}
	return response, nil
}

func (c *Client) unreadable(err error) error {
	return fmt.Errorf("unreadable answer from %s: %w", c.server.Redacted(), err)
}

// maxProblem bounds what is read of an error, which may come from anything.
const maxProblem = 4 << 20

func (c *Client) problem(response *http.Response) error {
	var problem Error
	err := json.NewDecoder(io.LimitReader(response.Body, maxProblem)).Decode(&problem)
	if err != nil && response.StatusCode == http.StatusBadRequest && c.server.Scheme == "http" {
		return fmt.Errorf("%s answered %q; if it has TLS, its address starts with https://", c.server.Redacted(), response.Status)
	}
	if err != nil || problem.Status != response.StatusCode {
		return fmt.Errorf("%s answered %q, which no flowpact controller would", c.server.Redacted(), response.Status)
	}
	return &problem
}

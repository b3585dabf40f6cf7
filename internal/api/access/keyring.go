// Package access keeps the tokens, and tells which one a request was made with.
package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/rights"
	"github.com/flowpact/flowpact/internal/store"
)

// AdminName is that of the token in the state directory of a lone controller.
const AdminName = "admin"

const (
	maxTokens = 1000
	// maxAge is how long another controller's old admin token may outlast its replacement.
	maxAge = time.Second
)

// The errors of [Keyring.Identify].
var (
	ErrNoToken    = errors.New("the request has no token")
	ErrWrongToken = errors.New("the token is wrong")
	ErrUnreadable = errors.New("the tokens cannot be read from the store")
)

// An InvalidError is a token that cannot be created or deleted as asked.
type InvalidError struct{ Message string }

func (e *InvalidError) Error() string { return e.Message }

func invalid(format string, args ...any) error { return &InvalidError{fmt.Sprintf(format, args...)} }

// A Store keeps the records of tokens. A nil record deletes one.
type Store interface {
	Tokens(ctx context.Context) (map[string][]byte, error)
	SetToken(ctx context.Context, name string, record []byte) error
}

// A record is a token as it is stored. Secrets are random and long, so a plain hash hides them.
type record struct {
	client.Token
	SHA256 string `json:"sha256"`
}

func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Record returns what is stored of a token.
func Record(token client.Token, secret string) []byte {
	text, _ := json.Marshal(record{token, hash(secret)}) // Only a time beyond the year 9999 fails.
	return text
}

// A Keyring knows the tokens. It is safe for concurrent use.
type Keyring struct {
	records Store
	// admin is the hash of a token that is not in the store, if there is one.
	admin string

	mu     sync.Mutex
	byHash map[string]client.Token
	// byName may have more, as controllers can share an admin token.
	byName map[string]client.Token
	// read is when the last reading of the store began.
	read time.Time
}

// NewKeyring returns the tokens of a store, and beside them an admin's secret unless that is empty.
func NewKeyring(records Store, admin string) *Keyring {
	k := &Keyring{records: records}
	if admin != "" {
		k.admin = hash(admin)
	}
	return k
}

// Identify returns the token that has a secret. Only hashes are compared, so its timing tells nothing of one.
func (k *Keyring) Identify(ctx context.Context, secret string) (client.Token, error) {
	if secret == "" {
		return client.Token{}, ErrNoToken
	}
	offered, asked := hash(secret), time.Now()
	if offered == k.admin {
		return client.Token{Name: AdminName, Role: client.TokenAdmin}, nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	// An unknown one may be that of a controller that has just started. Those who wait share one reading.
	if _, known := k.byHash[offered]; asked.Sub(k.read) > maxAge || !known && k.read.Before(asked) {
		if err := k.refresh(ctx); err != nil {
			return client.Token{}, err
		}
	}
	token, known := k.byHash[offered]
	if !known {
		return token, ErrWrongToken
	}
	return token, nil
}

func (k *Keyring) refresh(ctx context.Context) error {
	began := time.Now()
	records, err := k.records.Tokens(ctx)
	if err != nil {
		return ErrUnreadable // The caller is unknown so far, and is not told where the store is.
	}
	byHash, byName := map[string]client.Token{}, map[string]client.Token{}
	for _, name := range slices.Sorted(maps.Keys(records)) {
		var r record
		if err := json.Unmarshal(records[name], &r); err != nil {
			return fmt.Errorf("stored token %s: %w", name, err)
		}
		byHash[r.SHA256], byName[name] = r.Token, r.Token
	}
	k.byHash, k.byName, k.read = byHash, byName, began
	return nil
}

// Find returns the stored token with a name.
func (k *Keyring) Find(ctx context.Context, name string) (client.Token, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.refresh(ctx); err != nil {
		return client.Token{}, err
	}
	token, found := k.byName[name]
	if !found {
		return token, &rights.ForbiddenError{Message: fmt.Sprintf("token %s has been revoked", name)}
	}
	return token, nil
}

// List returns the stored tokens.
func (k *Keyring) List(ctx context.Context) (*client.TokenList, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.refresh(ctx); err != nil {
		return nil, err
	}
	list := &client.TokenList{Tokens: []client.Token{}}
	for _, name := range slices.Sorted(maps.Keys(k.byName)) {
		list.Tokens = append(list.Tokens, k.byName[name])
	}
	return list, nil
}

// Create stores a token, and returns its secret.
func (k *Keyring) Create(ctx context.Context, token client.Token) (*client.NewToken, error) {
	if err := check(token); err != nil {
		return nil, invalid("%v", err)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.refresh(ctx); err != nil {
		return nil, err
	}
	if _, taken := k.byName[token.Name]; taken || token.Name == AdminName || token.Name == rights.ControllerName {
		return nil, invalid("the name %s is taken", token.Name)
	}
	if len(k.byName) >= maxTokens {
		return nil, invalid("there are %d tokens, which is the limit", maxTokens)
	}
	secret := rand.Text()
	token.Created = time.Now().UTC().Truncate(time.Second)
	if err := k.set(ctx, token.Name, Record(token, secret)); err != nil {
		return nil, err
	}
	return &client.NewToken{Token: token, Secret: secret}, nil
}

// Delete revokes a token.
func (k *Keyring) Delete(ctx context.Context, name string) (*client.Token, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.refresh(ctx); err != nil {
		return nil, err
	}
	token, found := k.byName[name]
	switch {
	case name == AdminName && k.admin != "":
		return nil, invalid("admin is the token in the state directory: remove admin.token and restart to get another")
	case !found:
		return nil, &policy.NotFoundError{Message: fmt.Sprintf("no token is named %.100q", name)}
	}
	return &token, k.set(ctx, name, nil)
}

func (k *Keyring) set(ctx context.Context, name string, record []byte) error {
	k.read = time.Time{}
	if err := k.records.SetToken(ctx, name, record); err != nil {
		return store.Unstored(err)
	}
	return nil
}

var tokenName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

func check(token client.Token) error {
	hasLimits := len(token.Transactions)+len(token.Modules) > 0 || token.Priorities != nil
	switch {
	case !tokenName.MatchString(token.Name):
		return fmt.Errorf(`the name %.100q is not up to 64 letters, digits, ".", "_" and "-", with a letter or digit first`, token.Name)
	case token.Role == client.TokenLimited && !hasLimits:
		return errors.New("a limited token needs transactions, modules or priorities")
	case token.Role != client.TokenLimited && hasLimits:
		return fmt.Errorf("a token that is %s takes no limits", token.Role)
	case token.Priorities != nil && token.Priorities.Min > token.Priorities.Max:
		return fmt.Errorf("the priorities %d to %d are none", token.Priorities.Min, token.Priorities.Max)
	case slices.Contains(token.Modules, ""):
		return errors.New("the name of a module is empty")
	}
	for _, pattern := range token.Transactions {
		if pattern == "" || len(pattern) > document.MaxName || strings.Contains(strings.TrimSuffix(pattern, "*"), "*") {
			return fmt.Errorf(`%.100q is neither the name of a transaction nor the start of one and "*"`, pattern)
		}
	}
	return nil
}

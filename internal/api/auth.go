package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/access"
)

// tokenHeader is where OpenStack's clients put a token.
const tokenHeader = "X-Auth-Token"

// requireToken turns a request away before its body is read.
func requireToken(api huma.API, token string) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		if err := checkToken(token, ctx.Header); err != nil {
			ctx.SetHeader("WWW-Authenticate", `Bearer realm="flowpact"`)
			_ = huma.WriteErr(api, ctx, http.StatusUnauthorized, err.Error()) // huma logs a failed write.
			return
		}
		next(huma.WithContext(ctx, access.With(ctx.Context(), client.Token{Name: "admin", Role: client.TokenAdmin})))
	}
}

func checkToken(token string, header func(name string) string) error {
	offered := header(tokenHeader)
	if scheme, bearer, _ := strings.Cut(header("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		offered = strings.TrimSpace(bearer)
	}
	if offered == "" {
		return errors.New("the request has no token")
	}
	// Hashes have one length, so the comparison does not tell the token's.
	wanted, hash := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(offered))
	if subtle.ConstantTimeCompare(hash[:], wanted[:]) != 1 {
		return errors.New("the token is wrong")
	}
	return nil
}

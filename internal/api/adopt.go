package api

import (
	"github.com/danielgtaylor/huma/v2"

	"github.com/flowpact/flowpact/internal/txn"
)

func registerAdopt(huma.API, *txn.Manager) {}

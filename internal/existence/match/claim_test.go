package match_test

import (
	"testing"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/match"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/test/doubles/providerdouble"
)

func TestClaims(t *testing.T) {
	const bareFix = "Name the machine with the Node's annotation nodecleanup.dev/provider-id, or set matchBy on the source"
	all := keys{byName, byAddress, byUUID}
	byKeys := func(by, proof infra.Keys) *existence.Claim {
		return &existence.Claim{Key: "node w", By: by, Proof: proof}
	}
	nameAlone, nameAndAddress := byKeys(infra.ByName, infra.ByName), infra.ByName|infra.ByAddress
	noUUID := &existence.Claim{Key: "node w", Problem: "the Node has no usable SystemUUID to match by"}
	for what, test := range map[string]struct {
		id, uuid string
		matchBy  keys
		// want is nil if the Node is not the source's.
		want *existence.Claim
	}{
		"a native id":                   {id: "fake://north/1", matchBy: all, want: &existence.Claim{Key: "fake://north/1", By: infra.ByID, Proof: infra.ByID, Scope: "north", ScopeInID: true}},
		"a broken native id":            {id: "fake://", want: &existence.Claim{Problem: `providerID "fake://": it names no machine. ` + bareFix}},
		"the scheme alone, and matchBy": {id: "fake://", matchBy: keys{byName}, want: nameAlone},
		"another cloud's scheme alone":  {id: "aws://", matchBy: all},
		"another cloud's id":            {id: "aws:///z/i-1", matchBy: all},
		"an id with no scheme":          {id: "://1", matchBy: all},
		"another cloud's Talos id":      {id: "talos://aws/10.0.0.1", matchBy: all},
		"its own Talos id":              {id: "talos://fake/10.0.0.1", want: byKeys(nameAndAddress, nameAndAddress)},
		"a Talos id of no cloud":        {id: "talos://nocloud/10.0.0.1", matchBy: keys{byName}, want: nameAlone},
		"no id and no matchBy":          {},
		"k3s":                           {id: "k3s://w", matchBy: keys{byName}, want: nameAlone},
		"RKE2":                          {id: "rke2://w", matchBy: keys{byName}, want: nameAlone},
		"only keys that the Node has":   {matchBy: all, want: nameAlone},
		"the UUID needs its witness":    {uuid: uuid, matchBy: all, want: byKeys(infra.ByName|infra.ByUUID, infra.ByUUID)},
		"a UUID of zeros":               {uuid: "00000000-0000-0000-0000-000000000000", matchBy: keys{byUUID}, want: noUUID},
		"a UUID of ones":                {uuid: "FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF", matchBy: keys{byUUID}, want: noUUID},
		"a UUID that is not hex":        {uuid: "z" + uuid[1:], matchBy: keys{byUUID}, want: noUUID},
		"a UUID that is too short":      {uuid: uuid[2:], matchBy: keys{byUUID}, want: noUUID},
	} {
		cloud, provider, _ := matchCase{matchBy: test.matchBy, traits: uuidIsID}.build(t)
		provider.NamesScope = true
		got, mine := cloud.Claim(&node{Name: "w", ProviderID: test.id, SystemUUID: test.uuid})
		if mine != (test.want != nil) || mine && got != *test.want {
			t.Errorf("%s: got %+v, %t, want %+v", what, got, mine, test.want)
		}
	}
}

func TestMatchByAKeyThatTheProviderLacksIsRefused(t *testing.T) {
	traits := infra.Traits{Kind: "fake", Keys: infra.ByName | infra.ByUUID}
	_, err := match.New(&providerdouble.Provider{}, traits, keys{byName, byAddress}, nil)
	if want := "matchBy: fake cannot find machines by Address; use Name or SystemUUID"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestACloudsFindingsCountAtOnce(t *testing.T) {
	if cloud, _, _ := (matchCase{}).build(t); cloud.Info() != (existence.Info{Role: existence.RoleInventory, SeesPower: true}) {
		t.Errorf("got %+v", cloud.Info())
	}
}

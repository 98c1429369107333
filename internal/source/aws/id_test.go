package aws

import (
	"errors"
	"regexp"
	"testing"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

const notMine, unusable = "not mine", "unusable"

var scopeOfID = map[string]string{
	"aws:///us-east-1a/i-0123456789abcdef0":                     "us-east-1",
	"aws://us-east-1a/i-0123abcd":                               "us-east-1",
	"aws:///us-east-1/i-0123abcd":                               "us-east-1",
	"aws:///ap-southeast-2c/extra/i-0123abcd":                   "ap-southeast-2",
	"aws:///us-west-2-lax-1a/i-0123abcd":                        "us-west-2",
	"aws:///us-east-1-wl1-bos-wlz-1/i-0123abcd":                 "us-east-1",
	"aws:////i-0123abcd":                                        "eu-west-1",
	"aws:///i-0123abcd":                                         "eu-west-1",
	"i-0123abcd":                                                "eu-west-1",
	"aws:///us-east-1a/8c1f0e/fargate-ip-10-0-0-1.ec2.internal": notMine,
	"aws:///use1-az4/sagemaker/cluster/hyperpod-abc-i-0123abcd": notMine,
	"aws:///us-east-1a/mi-0123456789abcdef0":                    notMine,
	"eks-hybrid:///us-east-1/shop/i-0123456789abcdef0":          notMine,
	"aws:///cn-north-1a/i-0123abcd":                             notMine,
	"aws:///us-gov-west-1a/i-0123abcd":                          notMine,
	"i-cloud://7":                                               notMine,
	"aws://":                                                    unusable,
	"aws:///us-east-1a/":                                        unusable,
	"aws:///us-east-1a/i-*":                                     unusable,
	"aws:///us-east-1a/i-0123abc":                               unusable,
	"aws:///us-east-1a/i-0123abcd\n":                            unusable,
	"aws:///use1-az1/i-0123abcd":                                unusable,
	"aws:///s3-us-west-2/i-0123abcd":                            unusable,
	"aws:///us-east-1.example.com/i-0123abcd":                   unusable,
	"aws:///us-east-1a/eu-west-1a/i-0123abcd":                   unusable,
}

func scopeOf(p *provider, providerID string) string {
	id, err := p.Parse(providerID)
	switch {
	case errors.Is(err, infra.ErrNotMine):
		return notMine
	case err != nil || id.NamesScope:
		return unusable
	}
	return id.Scope
}

func TestProviderIDForms(t *testing.T) {
	for providerID, want := range scopeOfID {
		if got := scopeOf(&provider{regions: []string{"eu-west-1"}}, providerID); got != want {
			t.Errorf("%q: got %s, want %s", providerID, got, want)
		}
	}
}

func TestSourceOwnsOnlyItsPartition(t *testing.T) {
	regions := []string{"eu-west-1", "cn-north-1", "us-gov-west-1", "us-iso-east-1", "us-isob-east-1", "eusc-de-east-1"}
	for _, home := range regions {
		for _, region := range regions {
			if got := scopeOf(&provider{regions: []string{home}}, "aws:///"+region+"a/i-0123abcd"); (got == region) != (home == region) {
				t.Errorf("a source in %s, an id in %s: got %s", home, region, got)
			}
		}
	}
}

func TestIDWithoutAZoneNeedsARegion(t *testing.T) {
	if _, err := (&provider{}).Parse("i-0123abcd"); !errors.Is(err, errNoRegion) {
		t.Errorf("got %v", err)
	}
}

func FuzzProviderID(f *testing.F) {
	for providerID := range scopeOfID {
		f.Add(providerID)
	}
	p, hostLabel := &provider{regions: []string{"eu-west-1"}}, regexp.MustCompile(`^[a-z-]+[0-9]+$`)
	f.Fuzz(func(t *testing.T, providerID string) {
		id, err := p.Parse(providerID)
		if err != nil {
			return
		}
		if again, err := p.Parse(id.Key); err != nil || again != id || !hostLabel.MatchString(id.Scope) {
			t.Errorf("got %+v, and from its key %+v, %v", id, again, err)
		}
	})
}

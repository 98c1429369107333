package gcedouble

import "strings"

// mask is a parsed fields parameter, such as a,b/c,d(e,f),g/*/h. An empty one keeps everything.
type mask map[string]mask

func parseMask(fields string) mask {
	root := mask{}
	groups, at := []mask{root}, root
	for fields += ","; fields != ""; {
		end := strings.IndexAny(fields, ",/()")
		if name := fields[:end]; name != "" {
			if at[name] == nil {
				at[name] = mask{}
			}
			at = at[name]
		}
		switch fields[end] {
		case '(':
			groups = append(groups, at)
		case ')':
			groups = groups[:max(1, len(groups)-1)]
		case ',':
			at = groups[len(groups)-1]
		}
		fields = fields[end+1:]
	}
	return root
}

func (m mask) apply(value any) any {
	if len(m) == 0 {
		return value
	}
	switch value := value.(type) {
	case []object:
		kept := make([]any, len(value))
		for i := range value {
			kept[i] = m.apply(value[i])
		}
		return kept
	case object:
		kept := object{}
		for name, field := range value {
			if inner, ok := m[name]; ok {
				kept[name] = inner.apply(field)
			} else if inner, ok := m["*"]; ok {
				kept[name] = inner.apply(field)
			}
		}
		return kept
	}
	return value
}

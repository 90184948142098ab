package equiv

// probe is one way to find out whether a search's alarms are true. It adds a packet to found, or reports that
// the alarms were false and are now ruled out, or does neither.
type probe func(s *search, found *findings) (ruledOut bool)

// inTurns gives the probes for loops. There, to learn from a true alarm takes long and leads nowhere, and so does a
// dive after a false one. So the two take turns, the cheapest first. If the claim is likely, learning begins.
func inTurns(isLikely bool) []probe {
	if isLikely {
		return []probe{learning(firstAsked), glimpse, runConcrete, diving(straightDown, farOut), learning(maxAsked)}
	}
	return []probe{glimpse, runConcrete, learning(firstAsked), diving(straightDown, farOut), learning(maxAsked)}
}

// explain reports whether the search's alarms were false, and are now ruled out.
func (s *search) explain(found *findings) bool {
	for _, next := range s.strategy.probes {
		if !found.isEmpty() {
			return false
		}
		if next(s, found) {
			return true
		}
	}
	return false
}

// glimpseSteps lets a hunt reach the first turns of the loops.
const glimpseSteps = 200

func glimpse(s *search, found *findings) bool {
	s.report("finding a packet")
	short := s.strategy
	short.steps = glimpseSteps
	h := s.newHunt(short, found, false)
	h.isCursory = true
	h.run()
	return false
}

func runConcrete(s *search, found *findings) bool {
	s.tryConcrete(onAlarm, found, false)
	return false
}

func learning(most int) probe {
	return func(s *search, found *findings) bool {
		s.report("searching")
		return s.learn(found, most)
	}
}

func diving(descents ...descent) probe {
	return func(s *search, found *findings) bool {
		s.report("finding a packet")
		s.dive(s.strategy, s.alarmed, found, descents...)
		return false
	}
}

// seekPacket looks for differences once the search has failed.
func (s *search) seekPacket(hasSuspects bool, found *findings, all bool) {
	s.report("finding a packet")
	if hasSuspects {
		s.dive(s.strategy, s.alarmed, found, s.strategy.descents...)
	}
	s.hunt(s.strategy, found, all)
	if found.isEmpty() && s.strategy.runs.Most > 0 {
		s.tryConcrete(s.strategy.runs, found, all)
	}
}

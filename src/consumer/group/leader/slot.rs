//! What the sticky assignor knows of one partition, in two bytes.

/// The partition's member, and three flags.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Slot(u16);

/// The member says that it has the partition.
const CLAIMED: u16 = 1 << 15;
/// Another member may still have the partition, so it goes to nobody until a later round finds it free.
const WITHHELD: u16 = 1 << 14;
/// The member being read claims it too. Its generation, which settles that, comes after its claims.
const CHALLENGED: u16 = 1 << 13;
const NOBODY: u16 = CHALLENGED - 1;

impl Slot {
    pub const MAX_MEMBERS: usize = NOBODY as usize;
    pub const FREE: Self = Self(NOBODY);

    pub fn member(self) -> Option<usize> {
        let member = self.0 & NOBODY;
        (member != NOBODY).then_some(member.into())
    }

    /// The member that is told that it has the partition.
    pub fn assignee(self) -> Option<usize> {
        self.member().filter(|_| self.0 & WITHHELD == 0)
    }

    /// Whether moving the partition would take it from a member that is reading it.
    pub fn is_in_use(self) -> bool {
        self.0 & (CLAIMED | WITHHELD) == CLAIMED
    }

    /// Notes a claim. False if another member has one too, which [`settle`](Self::settle) must decide.
    pub fn claim(&mut self, member: usize) -> bool {
        if self.member().is_some_and(|other| other != member) {
            self.0 |= CHALLENGED;
            return false;
        }
        self.0 = CLAIMED | member as u16;
        true
    }

    /// The claim of the later generation wins. Between equals, the partition is withheld from both.
    pub fn settle(&mut self, challenger: usize, generation_of: impl Fn(usize) -> i32) {
        let Some(holder) = self.member().filter(|_| self.0 & CHALLENGED != 0) else { return };
        self.0 &= !CHALLENGED;
        if generation_of(challenger) > generation_of(holder) {
            self.0 = CLAIMED | challenger as u16;
        } else if generation_of(challenger) == generation_of(holder) {
            self.0 |= WITHHELD;
        }
    }

    /// Follows its member to another place in the member list.
    pub fn renumber(&mut self, member: usize) {
        self.0 = self.0 & !NOBODY | member as u16;
    }

    /// Takes the partition from its member.
    pub fn vacate(&mut self) {
        if self.0 & CLAIMED != 0 {
            self.0 |= WITHHELD;
        }
        self.0 |= NOBODY;
    }

    pub fn give_to(&mut self, member: usize) {
        self.vacate();
        self.renumber(member);
    }
}

//! The value that flows through the graphs, and the panic that user code raises.

use std::{
    hash::{Hash, Hasher},
    panic::resume_unwind,
    thread,
};

use crate::{
    actions::act,
    world::{Place, attempt, chance, spend_fuel, world},
};

/// Lets user code at `place` do something: mostly nothing, sometimes a call of the library, and now and then a panic.
pub fn opportunity(place: Place) {
    let is_frequent = matches!(place, Place::Clone | Place::Drop | Place::Function);
    if !chance(if is_frequent { 8 } else { 2 }) || !spend_fuel() {
        return;
    }
    // A panic that leaves a destructor during another aborts any Rust program.
    if thread::panicking() || chance(4) {
        attempt(|| act(place));
    } else if chance(5) {
        // The library leaks the third of a chain of payloads whose drops panic, so this chain ends with the second.
        resume_unwind(if place == Place::Payload { Box::new(()) } else { Box::new(Payload(Token::new(0))) });
    } else {
        act(place);
    }
}

struct Payload(Token);

impl Drop for Payload {
    fn drop(&mut self) {
        self.0.is_quiet = true;
        // What escapes from here could be the payload of yet another panic.
        if chance(4) && !thread::panicking() {
            resume_unwind(Box::new(()));
        }
        attempt(|| opportunity(Place::Payload));
    }
}

/// The world knows each one that is alive. The box lets a sanitizer see one that is used after it was dropped.
#[derive(Debug)]
pub struct Token {
    serial: Box<u64>,
    pub number: u8,
    is_quiet: bool,
}

impl Token {
    pub fn new(number: u8) -> Self {
        let serial = world(|world| {
            world.tokens_made += 1;
            world.live_tokens.insert(world.tokens_made);
            world.tokens_made
        });
        Self { serial: Box::new(serial), number: number % 3, is_quiet: false }
    }

    pub fn assert_alive(&self) {
        assert!(world(|world| world.live_tokens.contains(&self.serial)), "a value is used after it was dropped");
    }

    /// What the functions of operators do. Both values must outlast whatever happens meanwhile.
    pub fn plus(&self, other: &Token) -> Token {
        opportunity(Place::Function);
        self.assert_alive();
        other.assert_alive();
        Token::new(self.number + other.number)
    }
}

impl Clone for Token {
    fn clone(&self) -> Self {
        opportunity(Place::Clone);
        self.assert_alive();
        Token::new(self.number)
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        assert!(world(|world| world.live_tokens.remove(&self.serial)), "a value is dropped twice");
        // A hash table leaks its other entries if dropping one panics.
        if world(|world| world.keys.remove(&self.serial)) {
            attempt(|| opportunity(Place::Drop));
        } else if !self.is_quiet {
            opportunity(Place::Drop);
        }
    }
}

impl PartialEq for Token {
    fn eq(&self, other: &Self) -> bool {
        opportunity(Place::Eq);
        self.assert_alive();
        other.assert_alive();
        self.number == other.number
    }
}

impl Eq for Token {}

impl Hash for Token {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        world(|world| world.keys.insert(*self.serial));
        opportunity(Place::Hash);
        self.assert_alive();
        self.number.hash(hasher);
    }
}

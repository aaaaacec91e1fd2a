//! Between the browser and the KeePassXC bridge.

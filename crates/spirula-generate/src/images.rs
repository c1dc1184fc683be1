//! Images and samplers, which travel through copies, calls and blocks before they are used.

use crate::types::Type;
use crate::{Generator, Id, Value, list};

impl Generator {
    /// The types of an image and of a sampler, if the module has them.
    pub fn handle_types(&self) -> Option<[Id; 2]> {
        let [images, sampler] = self.interface.textures?.map(|variable| self.pointee(variable.ty));
        Some([self.parts(images?.1)[0], sampler?.1])
    }

    pub fn handle_type(&mut self) -> Option<Id> {
        self.handle_types().map(|types| self.rng.pick(&types))
    }

    /// Brings an image or a sampler into scope, for later blocks to use.
    pub fn keep_handle(&mut self) {
        self.handle_type().into_iter().for_each(|ty| _ = self.handle(ty));
    }

    /// An image or a sampler: one in scope, a copy of that, or a new load.
    pub fn handle(&mut self, ty: Id) -> Value {
        let [images, sampler] = self.interface.textures.expect("only a module with textures has handle types");
        match (self.known(ty), self.rng.below(5)) {
            (Some(known), 0) => self.emit("CopyObject", ty, format!("{known}")),
            (Some(known), 1..=3) => known,
            _ if self.pointee(sampler.ty) == Some(("UniformConstant", ty)) => {
                self.emit("Load", ty, format!("{sampler}"))
            }
            _ => {
                let index = self.index(2);
                let pointer = self.chain(images, ty, &[index]);
                let image = self.emit("Load", ty, format!("{pointer}"));
                [pointer, image].into_iter().for_each(|value| self.decorate(value.id, "NonUniform"));
                image
            }
        }
    }

    /// A texel, from a pair that is made some way before its use.
    pub fn sample(&mut self, depth: u32) -> Option<Value> {
        let ([image, sampler], float) = (self.handle_types()?, self.types.float);
        let (ty, handles) = (self.ty(Type::Other(format!("OpTypeSampledImage {image}"))), [image, sampler]);
        let handles = list(handles.map(|ty| self.handle(ty)));
        let pair = self.hidden("SampledImage", ty, handles);
        self.decorate(pair.id, "NonUniform");
        self.call_something();
        let (vec2, vec4, level) = (self.vector(float, 2), self.vector(float, 4), self.number(float, 0));
        let operands = list([self.value(vec2, depth), self.number(vec2, -2), self.number(vec2, 2)]);
        let coordinate = self.emit("ExtInst", vec2, format!("%glsl NClamp{operands}"));
        if self.rng.percent(25) {
            let (image, point) = (self.emit("Image", image, format!("{pair}")), self.int(32, true, 2));
            let origin = self.number(point, 0);
            return Some(self.emit("ImageFetch", vec4, format!("{image} {origin}")));
        }
        Some(self.emit("ImageSampleExplicitLod", vec4, format!("{pair} {coordinate} Lod {level}")))
    }
}

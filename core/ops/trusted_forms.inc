// Written by `./run test oracles -k forms --update`.
{"Abs",
 "bfloat16:elmn double:elmn float:elmn float16:elmn int16:el int32:el int64:el int8:e scalar uint16:el uint32:el "
 "uint64:el uint8:e v13 v6", ""},
{"Acos",
 "bfloat16:elmn float:elmn float16:elmn scalar v22 v7", ""},
{"Acosh",
 "bfloat16:elmn float:elmn float16:elmn scalar v22 v9", ""},
{"Add",
 "bfloat16:elmn double:elmn float:elmn float16:elmn in1 int16:el int32:el int64:el int8:e negative scalar "
 "uint16:el uint32:el uint64:el uint8:e v13 v14 v7 zero", ""},
{"AffineGrid",
 "align_corners=0 align_corners=1 float,int64:mn in1 negative v20", ""},
{"And",
 "bool:e in1 scalar v7", ""},
{"ArgMax",
 "axis=+ axis=- axis=0 axis=1 bfloat16,int64:elmn double,int64:elmn float,int64:elm float16,int64:elmn "
 "int32,int64:el int64:el int8,int64:e keepdims=0 keepdims=1 select_last_index=0 select_last_index=1 uint8,int64:e"
 " v1 v11 v12 v13",
 "axis=+&keepdims=0 axis=+&select_last_index=0 axis=-&select_last_index=0 axis=0&keepdims=0 "
 "axis=0&select_last_index=0"},
{"ArgMin",
 "axis=+ axis=- axis=0 axis=1 bfloat16,int64:elmn double,int64:elmn float,int64:elm float16,int64:elmn "
 "int32,int64:el int64:el int8,int64:e keepdims=0 keepdims=1 select_last_index=0 select_last_index=1 uint8,int64:e"
 " v1 v11 v12 v13",
 "axis=+&keepdims=0 axis=+&select_last_index=0 axis=-&select_last_index=0 axis=0&keepdims=0 "
 "axis=0&select_last_index=0"},
{"Asin",
 "bfloat16:elmn float:elmn float16:elmn scalar v22 v7", ""},
{"Asinh",
 "bfloat16:elmn float:elmn float16:elmn scalar v22 v9", ""},
{"Atan",
 "bfloat16:elmn float:elmn float16:elmn scalar v22 v7", ""},
{"Atanh",
 "bfloat16:elmn float:elmn float16:elmn scalar v22 v9", ""},
{"Attention",
 "bfloat16,float:lmn float:lmn float,bfloat16:mn float,bool float,double:elmn float,float16:elmn float,int16:elmn "
 "float,int32:elmn float,int64:elmn float,int8:elmn float,uint16:elmn float,uint32:elmn float,uint64:elmn "
 "float,uint8:elmn float16 in1 in2 in3 in4 in5 is_causal=1 kv_num_heads=+ kv_num_heads=1 negative out1 out2 out3 "
 "q_num_heads=+ q_num_heads=1 qk_matmul_output_mode=0 qk_matmul_output_mode=1 qk_matmul_output_mode=2 "
 "qk_matmul_output_mode=3 scale=+ scale=1 softcap=+ softcap=0 softcap=1 softmax_precision=1 v23 v24 zero",
 "in4&is_causal=1 is_causal=1&kv_num_heads=1 is_causal=1&q_num_heads=1 is_causal=1&qk_matmul_output_mode=3 "
 "is_causal=1&softcap=1 kv_num_heads=+&q_num_heads=1 kv_num_heads=+&scale=1 kv_num_heads=+&softcap=1 "
 "kv_num_heads=+&softmax_precision=1 kv_num_heads=1&q_num_heads=+ kv_num_heads=1&q_num_heads=1 "
 "kv_num_heads=1&qk_matmul_output_mode=0 kv_num_heads=1&qk_matmul_output_mode=1 "
 "kv_num_heads=1&qk_matmul_output_mode=3 kv_num_heads=1&scale=1 kv_num_heads=1&softcap=0 kv_num_heads=1&softcap=1 "
 "q_num_heads=+&scale=1 q_num_heads=+&softcap=1 q_num_heads=+&softmax_precision=1 "
 "q_num_heads=1&qk_matmul_output_mode=0 q_num_heads=1&qk_matmul_output_mode=1 "
 "q_num_heads=1&qk_matmul_output_mode=2 q_num_heads=1&qk_matmul_output_mode=3 q_num_heads=1&scale=1 "
 "q_num_heads=1&softcap=0 q_num_heads=1&softcap=1 q_num_heads=1&softmax_precision=1 "
 "qk_matmul_output_mode=0&scale=+ qk_matmul_output_mode=0&softcap=0 qk_matmul_output_mode=0&softcap=1 "
 "qk_matmul_output_mode=0&softmax_precision=1 qk_matmul_output_mode=1&scale=+ qk_matmul_output_mode=1&scale=1 "
 "qk_matmul_output_mode=1&softcap=1 qk_matmul_output_mode=1&softmax_precision=1 qk_matmul_output_mode=2&scale=1 "
 "qk_matmul_output_mode=2&softcap=0 qk_matmul_output_mode=3&scale=+ qk_matmul_output_mode=3&scale=1 "
 "qk_matmul_output_mode=3&softcap=+ qk_matmul_output_mode=3&softcap=0 qk_matmul_output_mode=3&softcap=1 "
 "qk_matmul_output_mode=3&softmax_precision=1 scale=+&softcap=0 scale=+&softcap=1 scale=1&softcap=0 "
 "scale=1&softcap=1 scale=1&softmax_precision=1 softcap=0&softmax_precision=1 softcap=1&softmax_precision=1"},
{"AveragePool",
 "auto_pad=NOTSET auto_pad=SAME_LOWER auto_pad=SAME_UPPER auto_pad=VALID bfloat16:elm ceil_mode=0 ceil_mode=1 "
 "count_include_pad=0 count_include_pad=1 dilations float:em float16:elm kernel_shape pads strides v10 v11 v19 v22"
 " v7",
 "auto_pad=NOTSET&ceil_mode=0 auto_pad=SAME_LOWER&ceil_mode=0 auto_pad=SAME_LOWER&ceil_mode=1 "
 "auto_pad=SAME_LOWER&count_include_pad=1 auto_pad=SAME_LOWER&dilations auto_pad=SAME_LOWER&pads "
 "auto_pad=SAME_UPPER&ceil_mode=0 auto_pad=SAME_UPPER&ceil_mode=1 auto_pad=SAME_UPPER&count_include_pad=1 "
 "auto_pad=SAME_UPPER&dilations auto_pad=SAME_UPPER&pads auto_pad=VALID&ceil_mode=0 auto_pad=VALID&ceil_mode=1 "
 "auto_pad=VALID&count_include_pad=0 auto_pad=VALID&dilations auto_pad=VALID&pads ceil_mode=0&float:m "
 "ceil_mode=0&pads"},
{"BatchNormalization",
 "epsilon=+ epsilon=0 epsilon=1 float:em in1 in2 in3 in4 momentum=+ out1 out2 training_mode=0 training_mode=1 v14 "
 "v15",
 "epsilon=+&training_mode=0 epsilon=0&momentum=+ epsilon=0&training_mode=0 epsilon=1&momentum=+ "
 "epsilon=1&training_mode=0 momentum=+&training_mode=0"},
{"BitCast",
 "double,int64:elmn float,int32:elmn int32:el int32,float:el int64,double:el int8,uint8:e scalar to=+ to=1 "
 "uint16,int16:el uint32:el uint32,float:el uint32,int32:el v26", ""},
{"BitShift",
 "direction=LEFT direction=RIGHT in1 scalar uint16:el uint32:el uint64:el uint8:e v11 zero", ""},
{"BitwiseAnd",
 "in1 int16:el int32:el int64:el int8:e negative scalar uint16:el uint32:el uint64:el uint8:e v18 zero", ""},
{"BitwiseNot",
 "int16:el int32:el int64:el int8:e scalar uint16:el uint32:el uint64:el uint8:e v18", ""},
{"BitwiseOr",
 "in1 int16:el int32:el int64:el int8:e negative scalar uint16:el uint32:el uint64:el uint8:e v18 zero", ""},
{"BitwiseXor",
 "in1 int16:el int32:el int64:el int8:e negative scalar uint16:el uint32:el uint64:el uint8:e v18 zero", ""},
{"BlackmanWindow",
 "int32:l int32,bfloat16:l int32,double:l int32,float:l int32,float16:l int32,int16:l int32,int64:l int32,int8:l "
 "int32,uint16:l int32,uint32:l int32,uint64:l int32,uint8:l int64,float:l output_datatype=+ output_datatype=1 "
 "periodic=0 periodic=1 scalar v17",
 "output_datatype=+&periodic=1"},
{"Cast",
 "bfloat16 bfloat16,bool bfloat16,double bfloat16,float:n bfloat16,float16 bfloat16,float8e4m3fn "
 "bfloat16,float8e4m3fnuz bfloat16,float8e5m2:elmn bfloat16,float8e5m2fnuz bfloat16,int16 bfloat16,int32 "
 "bfloat16,int64 bfloat16,int8 bool bool,bfloat16 bool,double bool,float bool,float16 bool,float8e4m3fn "
 "bool,float8e4m3fnuz bool,float8e5m2:e bool,float8e5m2fnuz bool,int16 bool,int32 bool,int4 bool,int64 bool,int8 "
 "bool,uint16 bool,uint32 bool,uint4 bool,uint64 bool,uint8 double double,bfloat16 double,bool double,float:elmn "
 "double,float16:elmn double,float8e4m3fn double,float8e4m3fnuz double,float8e5m2:elmn double,float8e5m2fnuz:n "
 "double,int16 double,int32 double,int64 double,int8 double,uint16 double,uint32 double,uint64 double,uint8 float "
 "float,bfloat16:n float,bool float,double:n float,float16:n float,float8e4m3fn:elmn float,float8e4m3fnuz:elmn "
 "float,float8e5m2:elmn float,float8e5m2fnuz:elmn float,int16 float,int32 float,int64 float,int8:n float,uint16 "
 "float,uint32 float,uint64 float,uint8 float16 float16,bfloat16 float16,bool float16,double:n float16,float:n "
 "float16,float8e4m3fn:n float16,float8e4m3fnuz:elmn float16,float8e5m2:elmn float16,float8e5m2fnuz:n "
 "float16,int16 float16,int32 float16,int64 float16,int8 float16,uint16 float16,uint32 float16,uint64 "
 "float16,uint8 float8e4m3fn float8e4m3fn,bfloat16 float8e4m3fn,bool float8e4m3fn,double float8e4m3fn,float:e "
 "float8e4m3fn,float16 float8e4m3fn,float8e4m3fnuz float8e4m3fn,float8e5m2:e float8e4m3fn,float8e5m2fnuz "
 "float8e4m3fn,int16 float8e4m3fn,int32 float8e4m3fn,int64 float8e4m3fn,int8 float8e4m3fnuz "
 "float8e4m3fnuz,bfloat16 float8e4m3fnuz,bool float8e4m3fnuz,double float8e4m3fnuz,float float8e4m3fnuz,float16:e "
 "float8e4m3fnuz,float8e4m3fn float8e4m3fnuz,float8e5m2:e float8e4m3fnuz,float8e5m2fnuz float8e4m3fnuz,int16 "
 "float8e4m3fnuz,int32 float8e4m3fnuz,int64 float8e4m3fnuz,int8 float8e5m2:e float8e5m2,bfloat16 float8e5m2,bool "
 "float8e5m2,double float8e5m2,float float8e5m2,float16 float8e5m2,float8e4m3fn float8e5m2,float8e4m3fnuz "
 "float8e5m2,float8e5m2fnuz float8e5m2,int16 float8e5m2,int32 float8e5m2,int64 float8e5m2,int8 float8e5m2fnuz "
 "float8e5m2fnuz,bfloat16 float8e5m2fnuz,bool float8e5m2fnuz,double float8e5m2fnuz,float float8e5m2fnuz,float16 "
 "float8e5m2fnuz,float8e4m3fn float8e5m2fnuz,float8e4m3fnuz float8e5m2fnuz,float8e5m2:e float8e5m2fnuz,int16 "
 "float8e5m2fnuz,int32 float8e5m2fnuz,int64 float8e5m2fnuz,int8 float8e8m0,bfloat16 float8e8m0,bool "
 "float8e8m0,double float8e8m0,float:e float8e8m0,float16 float8e8m0,float8e4m3fn float8e8m0,float8e4m3fnuz "
 "float8e8m0,float8e5m2:e float8e8m0,float8e5m2fnuz float8e8m0,int16 float8e8m0,int32 float8e8m0,int64 "
 "float8e8m0,int8 float8e8m0,uint16 float8e8m0,uint32 float8e8m0,uint64 float8e8m0,uint8 int16 int16,bfloat16 "
 "int16,bool int16,double int16,float int16,float16 int16,float8e4m3fn int16,float8e4m3fnuz int16,float8e5m2:el "
 "int16,float8e5m2fnuz int16,int32 int16,int4 int16,int64 int16,int8 int16,string int16,uint16 int16,uint32 "
 "int16,uint4 int16,uint64 int16,uint8 int2,bfloat16 int2,bool int2,double int2,float:e int2,float16:e "
 "int2,float8e4m3fn int2,float8e4m3fnuz int2,float8e5m2:e int2,float8e5m2fnuz int2,int16 int2,int32 int2,int64 "
 "int2,int8:e int2,uint16 int2,uint32 int2,uint64 int2,uint8 int32 int32,bfloat16 int32,bool int32,double "
 "int32,float int32,float16 int32,float8e4m3fn int32,float8e4m3fnuz int32,float8e5m2:el int32,float8e5m2fnuz "
 "int32,int16 int32,int4 int32,int64 int32,int8 int32,string int32,uint16 int32,uint32 int32,uint4 int32,uint64 "
 "int32,uint8 int4 int4,bfloat16 int4,bool int4,double int4,float:e int4,float16:e int4,float8e4m3fn "
 "int4,float8e4m3fnuz int4,float8e5m2:e int4,float8e5m2fnuz int4,int16 int4,int32 int4,int64 int4,int8 int4,uint16"
 " int4,uint32 int4,uint4 int4,uint64 int4,uint8 int64 int64,bfloat16 int64,bool int64,double int64,float "
 "int64,float16 int64,float8e4m3fn int64,float8e4m3fnuz int64,float8e5m2:el int64,float8e5m2fnuz int64,int16 "
 "int64,int32 int64,int4 int64,int8 int64,string int64,uint16 int64,uint32 int64,uint4 int64,uint64 int64,uint8 "
 "int8 int8,bfloat16 int8,bool int8,double int8,float int8,float16 int8,float8e4m3fn int8,float8e4m3fnuz "
 "int8,float8e5m2:e int8,float8e5m2fnuz int8,int16 int8,int32 int8,int4 int8,int64 int8,string int8,uint16 "
 "int8,uint32 int8,uint4 int8,uint64 int8,uint8 round_mode=up saturate=0 saturate=1 scalar string string,double "
 "string,float string,float16 string,float8e5m2:e to=+ to=1 uint16 uint16,bfloat16 uint16,bool uint16,double "
 "uint16,float uint16,float16 uint16,float8e4m3fn uint16,float8e4m3fnuz uint16,float8e5m2:e uint16,float8e5m2fnuz "
 "uint16,int16 uint16,int32 uint16,int4 uint16,int64 uint16,int8 uint16,string uint16,uint32 uint16,uint4 "
 "uint16,uint64 uint16,uint8 uint2,bfloat16 uint2,bool uint2,double uint2,float uint2,float16 uint2,float8e4m3fn "
 "uint2,float8e4m3fnuz uint2,float8e5m2:e uint2,float8e5m2fnuz uint2,int16 uint2,int32 uint2,int64 uint2,int8 "
 "uint2,uint16 uint2,uint32 uint2,uint64 uint2,uint8 uint32 uint32,bfloat16 uint32,bool uint32,double uint32,float"
 " uint32,float16 uint32,float8e4m3fn uint32,float8e4m3fnuz uint32,float8e5m2:el uint32,float8e5m2fnuz "
 "uint32,int16 uint32,int32 uint32,int4 uint32,int64 uint32,int8 uint32,string uint32,uint16 uint32,uint4 "
 "uint32,uint64 uint32,uint8 uint4 uint4,bfloat16 uint4,bool uint4,double uint4,float:e uint4,float16 "
 "uint4,float8e4m3fn uint4,float8e4m3fnuz uint4,float8e5m2:e uint4,float8e5m2fnuz uint4,int16 uint4,int32 "
 "uint4,int4 uint4,int64 uint4,int8 uint4,uint16 uint4,uint32 uint4,uint64 uint4,uint8 uint64 uint64,bfloat16 "
 "uint64,bool uint64,double uint64,float uint64,float16 uint64,float8e4m3fn uint64,float8e4m3fnuz "
 "uint64,float8e5m2:el uint64,float8e5m2fnuz uint64,int16 uint64,int32 uint64,int4 uint64,int64 uint64,int8 "
 "uint64,string uint64,uint16 uint64,uint32 uint64,uint4 uint64,uint8 uint8 uint8,bfloat16 uint8,bool uint8,double"
 " uint8,float uint8,float16 uint8,float8e4m3fn uint8,float8e4m3fnuz uint8,float8e5m2:e uint8,float8e5m2fnuz "
 "uint8,int16 uint8,int32 uint8,int4 uint8,int64 uint8,int8 uint8,string uint8,uint16 uint8,uint32 uint8,uint4 "
 "uint8,uint64 v13 v19 v21 v23 v24 v25 v6 v9",
 "saturate=0&to=1"},
{"CastLike",
 "bfloat16,float:en bfloat16,float8e5m2fnuz:elmn bool,float8e5m2fnuz:e double,float:en double,float16:elmn "
 "double,float8e5m2fnuz:elmn float,bfloat16:elmn float,double:elmn float,float16:elmn float,float8e4m3fn:elmn "
 "float,float8e4m3fnuz:elmn float,float8e5m2:elmn float,float8e5m2fnuz:elmn float16,double:en float16,float:en "
 "float16,float8e4m3fn:elmn float16,float8e4m3fnuz:elmn float16,float8e5m2:elmn float16,float8e5m2fnuz:elmn "
 "float16,int4:em float8e4m3fn,float:e float8e4m3fn,float16:e float8e4m3fn,float8e5m2fnuz:e float8e4m3fnuz,float:e"
 " float8e4m3fnuz,float16:e float8e4m3fnuz,float8e5m2fnuz:e float8e5m2,float:e float8e5m2,float16:e "
 "float8e5m2,float8e5m2fnuz:e float8e5m2fnuz:e float8e5m2fnuz,float:e float8e5m2fnuz,float16:e "
 "float8e8m0,float8e5m2fnuz:e in1 int16,float8e5m2fnuz:el int2,float:e int2,float16:e int2,float8e5m2fnuz:e "
 "int2,int8:e int32,float8e5m2fnuz:el int4,float:e int4,float16:e int4,float8e5m2fnuz:e int4,int8:e "
 "int64,float8e5m2fnuz:el int8,float8e5m2fnuz:e saturate=0 saturate=1 scalar string,float8e5m2fnuz:e "
 "uint16,float8e5m2fnuz:el uint2,float:e uint2,float16:e uint2,float8e5m2fnuz:e uint2,uint8:e "
 "uint32,float8e5m2fnuz:el uint4,float:e uint4,float16:e uint4,float8e5m2fnuz:e uint4,uint8:e "
 "uint64,float8e5m2fnuz:el uint8,float8e5m2fnuz:e v15 v19 v21 v23 v24 v25", ""},
{"CausalConvWithState",
 "activation=none activation=silu activation=swish bfloat16:lmn float:emn float16:mn in1 in2 in3 no2 out1 v27", ""},
{"Ceil",
 "bfloat16:elmn double:elmn float:elmn float16:elmn scalar v13 v6", ""},
{"Celu",
 "alpha=+ alpha=1 float:elmn scalar v12", ""},
{"CenterCropPad",
 "axes bfloat16,int64:elmn bool,int64:e double,int64:elmn float,int64:elmn float16,int64:elmn in1 int32,int64:el "
 "int64:el int8,int64:e uint32,int64:el uint64,int64:el uint8,int64:e v18 zero", ""},
{"Clip",
 "bfloat16:elmn double:elm float:elm float16:elm in1 in2 int32:el int64:el int8:e negative no1 no2 scalar "
 "uint32:el uint64:el uint8:e v11 v12 v13 zero", ""},
{"Col2Im",
 "bfloat16,int64:lmn dilations float,int64:lmn float16,int64:lmn in1 in2 pads strides v18",
 "dilations&pads dilations&strides pads&strides"},
{"Compress",
 "axis=- axis=0 axis=1 bool:e double,bool:elmn float,bool:elmn float16,bool:elmn in1 int16,bool:el int32,bool:el "
 "int64,bool:el int8,bool:e string,bool:e uint16,bool:el uint32,bool:el uint64,bool:el uint8,bool:e v11 v9", ""},
{"Concat",
 "axis=+ axis=- axis=0 axis=1 bfloat16:elmn bool:e double:elmn float:elmn float16:elmn int16:el int32:el int64:el "
 "int8:e string:e uint16:el uint32:el uint64:el uint8:e v11 v13 v4", ""},
{"ConcatFromSequence",
 "axis=- axis=0 axis=1 double:elmn float:elmn int32:el int64:el new_axis=0 new_axis=1 v11",
 "axis=-&new_axis=1 axis=0&new_axis=0 axis=1&new_axis=0"},
{"ConstantOfShape",
 "int64,float int64,int32:l v20 v21 v23 v24 v25 v9 value", ""},
{"Conv",
 "auto_pad=NOTSET auto_pad=SAME_LOWER auto_pad=SAME_UPPER bfloat16:mn dilations float:mn float16:lmn group=+ "
 "group=1 in1 in2 kernel_shape pads strides v1 v11 v22",
 "auto_pad=NOTSET&dilations auto_pad=SAME_LOWER&group=1 auto_pad=SAME_LOWER&pads auto_pad=SAME_UPPER&group=+ "
 "auto_pad=SAME_UPPER&group=1 auto_pad=SAME_UPPER&pads"},
{"ConvInteger",
 "auto_pad=NOTSET auto_pad=SAME_LOWER dilations group=1 in1 in2 kernel_shape pads strides uint8,int32:e v10 zero",
 "auto_pad=NOTSET&group=1 auto_pad=NOTSET&kernel_shape auto_pad=SAME_LOWER&dilations auto_pad=SAME_LOWER&group=1 "
 "auto_pad=SAME_LOWER&kernel_shape auto_pad=SAME_LOWER&pads auto_pad=SAME_LOWER&strides dilations&kernel_shape "
 "group=1&kernel_shape group=1&strides kernel_shape&pads kernel_shape&strides"},
{"ConvTranspose",
 "auto_pad=NOTSET auto_pad=SAME_LOWER auto_pad=SAME_UPPER auto_pad=VALID bfloat16:lmn dilations float:lmn "
 "float16:lmn group=+ group=1 in1 kernel_shape output_padding output_shape pads strides v1 v11 v22",
 "auto_pad=NOTSET&dilations auto_pad=NOTSET&group=+ auto_pad=NOTSET&group=1 auto_pad=NOTSET&pads "
 "auto_pad=SAME_LOWER&dilations auto_pad=SAME_LOWER&group=+ auto_pad=SAME_LOWER&group=1 "
 "auto_pad=SAME_LOWER&kernel_shape auto_pad=SAME_LOWER&output_padding auto_pad=SAME_LOWER&output_shape "
 "auto_pad=SAME_LOWER&pads auto_pad=SAME_LOWER&strides auto_pad=SAME_UPPER&group=+ "
 "auto_pad=SAME_UPPER&kernel_shape auto_pad=SAME_UPPER&output_padding auto_pad=SAME_UPPER&output_shape "
 "auto_pad=SAME_UPPER&pads auto_pad=VALID&dilations auto_pad=VALID&group=+ auto_pad=VALID&kernel_shape "
 "auto_pad=VALID&output_padding auto_pad=VALID&output_shape auto_pad=VALID&pads dilations&group=+ "
 "dilations&kernel_shape dilations&output_shape group=+&kernel_shape group=+&output_padding group=+&output_shape "
 "group=+&pads group=1&pads kernel_shape&pads output_shape&pads"},
{"Cos",
 "bfloat16:elmn double:elmn float:elmn float16:elmn scalar v22 v7", ""},
{"Cosh",
 "bfloat16:elmn float:elmn float16:elmn scalar v22 v9", ""},
{"CumProd",
 "bfloat16,int32:elmn bfloat16,int64:elmn double,int32:elmn double,int64:elmn exclusive=0 exclusive=1 "
 "float,int32:elmn float,int64:elmn float16,int32:emn float16,int64:emn in1 int32:el int32,int64:el int64:el "
 "int64,int32:el negative reverse=0 reverse=1 uint32,int32:el uint32,int64:el uint64,int32:el uint64,int64:el v26 "
 "zero",
 "exclusive=0&reverse=0"},
{"CumSum",
 "bfloat16,int32:elmn bfloat16,int64:elmn double,int32:elmn double,int64:elmn exclusive=0 exclusive=1 "
 "float,int32:elmn float,int64:elmn float16,int32:emn float16,int64:elmn in1 int32:el int32,int64:el int64:el "
 "int64,int32:el negative reverse=0 reverse=1 v11 v14 zero",
 "exclusive=0&reverse=0"},
{"DFT",
 "axis=+ axis=1 bfloat16:em bfloat16,int64:em double:em double,int64:em float:em float,int64:em float16:em "
 "float16,int64:em in2 inverse=0 inverse=1 no1 onesided=0 onesided=1 v17 v20 zero",
 "axis=+&inverse=0 axis=+&inverse=1 axis=+&onesided=0 axis=+&onesided=1 axis=1&inverse=0 axis=1&onesided=0 "
 "inverse=0&onesided=0 inverse=0&onesided=1"},
{"DeformConv",
 "bfloat16:m dilations double:m float:m float16:m group=1 in1 in2 in3 in4 kernel_shape offset_group=+ "
 "offset_group=1 pads strides v19 v22",
 "dilations&group=1 dilations&offset_group=+ dilations&offset_group=1 dilations&strides offset_group=+&strides "
 "offset_group=1&strides"},
{"DepthToSpace",
 "bfloat16:elmn blocksize=+ blocksize=1 double:elmn float:elmn float16:elmn int8:e mode=CRD mode=DCR uint8:e v1 "
 "v11 v13",
 "blocksize=1&mode=DCR"},
{"DequantizeLinear",
 "axis=+ axis=0 axis=1 block_size=+ block_size=0 float8e4m3fn,float:elmn float8e4m3fn,float16:elmn "
 "float8e4m3fnuz,float:e float8e5m2,bfloat16:e float8e5m2,float:elmn float8e5m2,float16:e float8e5m2fnuz,float:e "
 "in1 in2 int16,float:elmn int2,float:elmn int32,float:el int4,float:elmn int8,float:e negative scalar "
 "uint16,float:elmn uint2,float:elmn uint4,bfloat16:e uint4,float:elmn uint4,float16:e uint8,float:elmn v19 v21 "
 "v23 v24 v25 zero",
 "axis=+&block_size=+ axis=+&block_size=0 axis=0&block_size=+ axis=1&block_size=0"},
{"Det",
 "float:em v11 v22", ""},
{"Div",
 "bfloat16:elmn double:elmn float:elmn float16:elmn in1 int16:el int32:el int64:el int8:e negative scalar "
 "uint16:el uint32:el uint64:el uint8:e v13 v14 v7", ""},
{"Dropout",
 "bfloat16,float:elmn double:elmn double,float:elmn float:elmn float,bfloat16:elmn float,bool:elmn "
 "float,double:elmn float,float16:elmn float16:elmn float16,float:elmn in1 out1 ratio=+ ratio=1 scalar seed=0 "
 "seed=1 v10 v12 v13 v22",
 "ratio=+&seed=0 ratio=+&seed=1 ratio=1&seed=0 ratio=1&seed=1"},
{"DynamicQuantizeLinear",
 "float,uint8:lm out1 out2 v11", ""},
{"Einsum",
 "double:elmn equation float:elmn float16:elmn int32:el int64:el negative scalar v12 zero", ""},
{"Elu",
 "alpha=+ alpha=1 bfloat16:elmn float:elmn float16:elmn scalar v22 v6", ""},
{"Equal",
 "bfloat16,bool:elmn bool:e double,bool:elmn float,bool:elmn float16,bool:elmn in1 int16,bool:el int32,bool:el "
 "int64,bool:el int8,bool:e negative scalar string,bool:e uint16,bool:el uint32,bool:el uint64,bool:el "
 "uint8,bool:e v11 v13 v19 v7 zero", ""},
{"Erf",
 "bfloat16:elmn float:elmn float16:elmn scalar v13 v9", ""},
{"Exp",
 "bfloat16:elmn double:elmn float:elmn float16:elmn scalar v13 v6", ""},
{"Expand",
 "bfloat16,int64:lmn bool,int64 double,int64:lmn float,int64:elmn float16,int64:lmn in1 int16,int64:l "
 "int32,int64:l int64:l int8,int64 scalar string,int64 uint16,int64:l uint32,int64:l uint64,int64:l uint8,int64 "
 "v13 v8 zero", ""},
{"EyeLike",
 "bfloat16:elmn double:elmn dtype=+ dtype=1 float:elmn float16:elmn int32:el int32,bfloat16:el int32,double:el "
 "int32,float:el int32,int64:el int32,uint64:el int64:el k=0 k=1 uint64:el v22 v9", ""},
{"Flatten",
 "axis=+ axis=- axis=0 axis=1 bfloat16:elmn bool:e double:elmn float:elmn float16:elmn int16:el int32:el int64:el "
 "int8:e scalar string:e uint16:el uint32:el uint64:el uint8:e v1 v11 v13 v21 v23 v24 v25 v9", ""},
{"Floor",
 "bfloat16:elmn double:elmn float:elmn float16:elmn scalar v13 v6", ""},
{"GRU",
 "bfloat16:n direction=forward float:m float16:n hidden_size=+ in1 in2 in3 layout=0 linear_before_reset=0 "
 "linear_before_reset=1 out1 v14 v22 v7",
 "bfloat16:n&in3 direction=forward&layout=0 direction=forward&linear_before_reset=1 float16:n&in3 "
 "layout=0&linear_before_reset=1"},
{"Gather",
 "axis=0 axis=1 bfloat16,int64:lmn bool,int64 double,int64:lmn float,int32:lmn float,int64:elmn float16,int64:lmn "
 "in1 int16,int64:l int32,int64:l int64:l int8,int64 negative string,int64 uint16,int64:l uint32,int64:l "
 "uint64,int64:l uint8,int64 v1 v11 v13 zero", ""},
{"GatherElements",
 "axis=0 axis=1 bfloat16,int64:lmn bool,int64 double,int64:lmn float,int32:lmn float,int64:lmn float16,int64:lmn "
 "in1 int16,int64:l int32,int64:l int64:l int8,int64 negative string,int64 uint16,int64:l uint32,int64:l "
 "uint64,int64:l uint8,int64 v11 v13 zero", ""},
{"GatherND",
 "batch_dims=0 batch_dims=1 bfloat16,int64:elmn bool,int64:e double,int64:elmn float,int64:elmn float16,int64:elmn"
 " in1 int16,int64:el int32,int64:el int64:el int8,int64:e negative string,int64:e uint16,int64:el uint32,int64:el"
 " uint64,int64:el uint8,int64:e v11 v12 v13 zero", ""},
{"Gelu",
 "approximate=tanh float v20", ""},
{"Gemm",
 "alpha=+ alpha=0 alpha=1 beta=+ beta=0 beta=1 bfloat16:elmn double:elmn float:elmn float16:elmn in1 in2 transA=0 "
 "transA=1 transB=0 transB=1 v11 v13 v7 v9",
 "alpha=+&beta=0 alpha=+&beta=1 alpha=+&transA=0 alpha=0&beta=0 alpha=0&beta=1 alpha=0&transA=0 alpha=0&transA=1 "
 "alpha=1&beta=+ alpha=1&beta=0 alpha=1&beta=1 alpha=1&transA=1 alpha=1&transB=0 alpha=1&transB=1 beta=+&transA=0 "
 "beta=0&transA=0 beta=0&transA=1 beta=1&transA=0 beta=1&transA=1 beta=1&transB=0 transA=0&transB=0"},
{"GlobalAveragePool",
 "bfloat16:lmn float:mn float16:lmn v1 v22", ""},
{"GlobalMaxPool",
 "bfloat16:elm float:elm float16:elm v1 v22", ""},
{"Greater",
 "bfloat16,bool:elmn double,bool:elmn float,bool:elmn float16,bool:elmn in1 int16,bool:el int32,bool:el "
 "int64,bool:el int8,bool:e negative scalar uint16,bool:el uint32,bool:el uint64,bool:el uint8,bool:e v13 v7 v9 "
 "zero", ""},
{"GreaterOrEqual",
 "bfloat16,bool:elmn double,bool:elmn float,bool:elmn float16,bool:elmn in1 int16,bool:el int32,bool:el "
 "int64,bool:el int8,bool:e negative scalar uint16,bool:el uint32,bool:el uint64,bool:el uint8,bool:e v12 v16 zero", ""},
{"GridSample",
 "align_corners=0 align_corners=1 bfloat16,float:lmn float:lm float16,float:lmn in1 mode=cubic mode=linear "
 "mode=nearest padding_mode=border padding_mode=reflection padding_mode=zeros v16 v20 v22",
 "mode=cubic&padding_mode=reflection mode=cubic&padding_mode=zeros"},
{"GroupNormalization",
 "epsilon=+ float in1 in2 num_groups=+ v21", ""},
{"HammingWindow",
 "int32:l int32,bfloat16:l int32,double:l int32,float:l int32,float16:l int32,int16:l int32,int64:l int32,int8:l "
 "int32,uint16:l int32,uint32:l int32,uint64:l int32,uint8:l int64,float:l output_datatype=+ output_datatype=1 "
 "periodic=0 periodic=1 scalar v17",
 "output_datatype=+&periodic=1"},
{"HannWindow",
 "int32:l int32,bfloat16:l int32,double:l int32,float:l int32,float16:l int32,int16:l int32,int64:l int32,int8:l "
 "int32,uint16:l int32,uint32:l int32,uint64:l int32,uint8:l int64,float:l output_datatype=+ output_datatype=1 "
 "periodic=0 periodic=1 scalar v17",
 "output_datatype=+&periodic=1"},
{"HardSigmoid",
 "alpha=+ alpha=0 alpha=1 beta=+ beta=0 bfloat16:elmn float:elmn float16:elmn scalar v22 v6",
 "alpha=0&beta=+ alpha=0&beta=0 alpha=1&beta=0"},
{"HardSwish",
 "bfloat16:elmn float:elmn float16:elmn scalar v14 v22", ""},
{"Hardmax",
 "axis=+ axis=- axis=0 axis=1 bfloat16:elm float:elm float16:elm v11 v13",
 "axis=0&v11"},
{"Identity",
 "bfloat16:elmn bool:e double:elmn float:elmn float16:elmn float8e4m3fn:e float8e4m3fnuz:e float8e5m2:e "
 "float8e5m2fnuz:e int16:el int32:el int64:el int8:e scalar string:e uint16:el uint32:el uint64:el uint8:e v1 v13 "
 "v14 v16 v19 v21 v23 v24 v25", ""},
{"If",
 "any else_branch scalar then_branch v1 v11 v13 v16 v19 v21 v23 v24 v25", ""},
{"InstanceNormalization",
 "bfloat16:en epsilon=+ epsilon=1 float:em float16:en in1 in2 v22 v6", ""},
{"IsInf",
 "bfloat16,bool:elmn detect_negative=0 detect_negative=1 detect_positive=0 detect_positive=1 double,bool:elmn "
 "float,bool:elmn float16,bool:elmn float8e4m3fn,bool:e float8e4m3fnuz,bool:e float8e5m2,bool:e "
 "float8e5m2fnuz,bool:e scalar v10 v20", ""},
{"IsNaN",
 "bfloat16,bool:elmn double,bool:elmn float,bool:elmn float16,bool:elmn float8e4m3fn,bool:e float8e4m3fnuz,bool:e "
 "float8e5m2,bool:e float8e5m2fnuz,bool:e scalar v13 v20 v9", ""},
{"LRN",
 "alpha=+ alpha=1 beta=+ beta=1 bfloat16:em bias=+ bias=1 float:em float16:e size=+ size=1 v1 v13",
 "alpha=1&beta=1 alpha=1&bias=1 alpha=1&size=1 beta=1&bias=1 beta=1&size=1 bias=1&size=1"},
{"LSTM",
 "bfloat16:lmn bfloat16,int32:lm direction=forward direction=reverse float:m float,int32:lm float16:lmn "
 "float16,int32:lm hidden_size=+ in1 in2 in3 in4 in5 in6 in7 input_forget=0 input_forget=1 layout=0 out1 v14 v22 "
 "v7",
 "bfloat16:n&in3 direction=forward&layout=0 direction=reverse&input_forget=0 direction=reverse&input_forget=1 "
 "float16:n&in3 input_forget=1&layout=0"},
{"LayerNormalization",
 "axis=+ axis=- axis=0 axis=1 epsilon=+ epsilon=1 float:emn in1 in2 out1 out2 scalar stash_type=1 v17",
 "axis=+&epsilon=1 axis=0&epsilon=1 axis=0&stash_type=1 axis=1&epsilon=1"},
{"LeakyRelu",
 "alpha=+ bfloat16:elmn float:elmn float16:elmn scalar v16 v6", ""},
{"Less",
 "bfloat16,bool:elmn double,bool:elmn float,bool:elmn float16,bool:elmn in1 int16,bool:el int32,bool:el "
 "int64,bool:el int8,bool:e negative scalar uint16,bool:el uint32,bool:el uint64,bool:el uint8,bool:e v13 v7 v9 "
 "zero", ""},
{"LessOrEqual",
 "bfloat16,bool:elmn double,bool:elmn float,bool:elmn float16,bool:elmn in1 int16,bool:el int32,bool:el "
 "int64,bool:el int8,bool:e negative scalar uint16,bool:el uint32,bool:el uint64,bool:el uint8,bool:e v12 v16 zero", ""},
{"LinearAttention",
 "bfloat16:emn chunk_size=+ chunk_size=0 chunk_size=1 float:emn float16:elmn in1 in2 in3 in4 in5 kv_num_heads=+ "
 "kv_num_heads=1 no3 no4 out1 q_num_heads=+ scale=+ scale=0 scale=1 update_rule=delta update_rule=gated "
 "update_rule=linear v27",
 "chunk_size=+&kv_num_heads=1 chunk_size=+&scale=0 chunk_size=+&update_rule=delta chunk_size=+&update_rule=gated "
 "chunk_size=0&kv_num_heads=1 chunk_size=0&scale=+ chunk_size=0&scale=1 chunk_size=0&update_rule=delta "
 "chunk_size=0&update_rule=gated chunk_size=1&kv_num_heads=1 chunk_size=1&scale=+ chunk_size=1&scale=0 "
 "chunk_size=1&scale=1 chunk_size=1&update_rule=delta chunk_size=1&update_rule=gated kv_num_heads=1&scale=+ "
 "kv_num_heads=1&scale=0 kv_num_heads=1&scale=1 kv_num_heads=1&update_rule=delta kv_num_heads=1&update_rule=gated "
 "kv_num_heads=1&update_rule=linear scale=+&update_rule=delta scale=+&update_rule=gated scale=0&update_rule=delta "
 "scale=0&update_rule=gated scale=1&update_rule=delta scale=1&update_rule=gated"},
{"Log",
 "bfloat16:elmn double:elmn float:elmn float16:elmn scalar v13 v6", ""},
{"LogSoftmax",
 "axis=+ axis=- axis=0 axis=1 bfloat16:n double:m float:n v11 v13",
 "axis=0&v11"},
{"Loop",
 "any:elmn body negative no0 scalar v1 v11 v13 v16 v19 v21 v23 v24 v25 zero", ""},
{"LpNormalization",
 "axis=0 axis=1 bfloat16:elmn double:elmn float:e float16:en p=+ v1 v22", ""},
{"LpPool",
 "auto_pad=NOTSET auto_pad=SAME_LOWER auto_pad=SAME_UPPER bfloat16:elm ceil_mode=0 ceil_mode=1 dilations float:elm"
 " float16:em kernel_shape p=+ p=1 pads strides v11 v18 v2 v22",
 "auto_pad=NOTSET&ceil_mode=1 auto_pad=NOTSET&p=1 auto_pad=NOTSET&pads auto_pad=SAME_LOWER&ceil_mode=0 "
 "auto_pad=SAME_LOWER&ceil_mode=1 auto_pad=SAME_LOWER&dilations auto_pad=SAME_LOWER&p=1 auto_pad=SAME_LOWER&pads "
 "auto_pad=SAME_UPPER&ceil_mode=0 auto_pad=SAME_UPPER&ceil_mode=1 auto_pad=SAME_UPPER&dilations "
 "auto_pad=SAME_UPPER&p=1 auto_pad=SAME_UPPER&pads ceil_mode=0&p=1 ceil_mode=1&p=1 p=1&pads"},
{"MatMul",
 "double:elmn float:elmn float16:elmn in1 int32:el int64:el negative uint32:el uint64:el v1 v13 v9 zero", ""},
{"MatMulInteger",
 "in1 in2 in3 uint8,int32:e v10 zero", ""},
{"Max",
 "bfloat16:elmn double:elmn float:elmn float16:elmn int32:el int64:el int8:e negative scalar uint32:el uint64:el "
 "uint8:e v12 v13 v6 v8 zero", ""},
{"MaxPool",
 "auto_pad=NOTSET auto_pad=SAME_LOWER auto_pad=SAME_UPPER ceil_mode=1 dilations float:elm float,int64:elm "
 "kernel_shape out1 pads strides v1 v10 v11 v22 v8",
 "auto_pad=NOTSET&ceil_mode=1 auto_pad=NOTSET&pads auto_pad=SAME_LOWER&ceil_mode=1 auto_pad=SAME_LOWER&dilations "
 "auto_pad=SAME_LOWER&float:m auto_pad=SAME_LOWER&pads auto_pad=SAME_LOWER&strides auto_pad=SAME_UPPER&ceil_mode=1"
 " auto_pad=SAME_UPPER&dilations auto_pad=SAME_UPPER&float,int64 auto_pad=SAME_UPPER&pads ceil_mode=1&float,int64 "
 "ceil_mode=1&pads"},
{"MaxUnpool",
 "bfloat16,int64:elmn float,int64:elmn float16,int64:elmn in1 kernel_shape strides v11 v22 v9 zero", ""},
{"Mean",
 "bfloat16:elmn float:elmn float16:elmn scalar v13 v6 v8", ""},
{"MeanVarianceNormalization",
 "float:en v13 v9", ""},
{"MelWeightMatrix",
 "in1 in2 in3 in4 int32,float:lm int32,float,bfloat16:lm int32,float,double:lm int32,float,int16:lm "
 "int32,float,int64:lm int32,float,int8:lm int32,float,uint16:lm int32,float,uint32:lm int32,float,uint64:lm "
 "int32,float,uint8:lm int32,float16,float:lm int64,float:lm output_datatype=+ output_datatype=1 scalar v17 zero", ""},
{"Min",
 "bfloat16:elmn double:elmn float:elmn float16:elmn int32:el int64:el int8:e negative scalar uint32:el uint64:el "
 "uint8:e v12 v13 v6 v8 zero", ""},
{"Mish",
 "float:elmn v18 v22", ""},
{"Mod",
 "double:elmn float:elmn float16:elmn fmod=0 fmod=1 in1 int16:el int32:el int64:el int8:e negative scalar "
 "uint16:el uint32:el uint64:el uint8:e v10 v13", ""},
{"Mul",
 "bfloat16:elmn double:elmn float:elmn float16:elmn in1 int16:el int32:el int64:el int8:e negative scalar "
 "uint16:el uint32:el uint64:el uint8:e v13 v14 v7 zero", ""},
{"Neg",
 "bfloat16:elmn double:elmn float:elmn float16:elmn int16:el int32:el int64:el int8:e scalar v13 v6", ""},
{"NegativeLogLikelihoodLoss",
 "bfloat16,int64:mn double,int64:lmn float,int32:lmn float,int64:lmn float16,int64:lmn ignore_index=+ "
 "ignore_index=- ignore_index=0 ignore_index=1 in1 in2 reduction=mean reduction=none reduction=sum v12 v13 v22 "
 "zero",
 "ignore_index=+&reduction=none ignore_index=-&reduction=mean ignore_index=0&reduction=none"},
{"NonMaxSuppression",
 "center_point_box=0 center_point_box=1 float,int64:lmn in1 in2 in3 in4 v10 v11 zero", ""},
{"NonZero",
 "bfloat16,int64:elmn bool,int64:e float,int64:elmn float16,int64:elmn int32,int64:el int64:el uint8,int64:e v13 "
 "v9", ""},
{"Not",
 "bool:e scalar v1", ""},
{"OptionalGetElement",
 "bool:e double:elmn float:elmn float16:elmn int16:el int32:el int64:el int8:e scalar string:e uint16:el uint32:el"
 " uint64:el uint8:e v18", ""},
{"OptionalHasElement",
 "bool no0 v18", ""},
{"Or",
 "bool:e in1 scalar v7", ""},
{"PRelu",
 "bfloat16:elmn float:elmn float16:elmn in1 scalar v16 v7 v9", ""},
{"Pad",
 "bfloat16,int64:elmn bool,int64:e double,int64:elmn float,int64:elmn float16,int64:elmn in1 in2 in3 "
 "int32,int64:el int64:el int8,int64:e mode=constant mode=edge mode=reflect mode=wrap negative past-axis "
 "uint32,int64:el uint64,int64:el uint8,int64:e v11 v13 v18 v19 v21 v23 v24 v25 zero", ""},
{"Pow",
 "bfloat16,int64:elmn double,int64:elmn float:elmn float,int32:elmn float,int64:elmn float16,int64:elmn in1 "
 "int64:e int64,int32:e negative scalar v12 v13 v15 v7 zero", ""},
{"QLinearConv",
 "auto_pad=NOTSET auto_pad=SAME_LOWER auto_pad=SAME_UPPER auto_pad=VALID dilations group=1 in1 in2 in3 in4 in5 in6"
 " in7 kernel_shape pads strides uint8,float:elmn v10 zero",
 "auto_pad=NOTSET&group=1 auto_pad=NOTSET&kernel_shape auto_pad=SAME_LOWER&dilations auto_pad=SAME_LOWER&group=1 "
 "auto_pad=SAME_LOWER&kernel_shape auto_pad=SAME_LOWER&pads auto_pad=SAME_UPPER&group=1 "
 "auto_pad=SAME_UPPER&kernel_shape auto_pad=SAME_UPPER&pads auto_pad=SAME_UPPER&strides auto_pad=VALID&pads "
 "dilations&kernel_shape kernel_shape&pads kernel_shape&strides"},
{"QLinearMatMul",
 "in1 in2 in3 in4 in5 in6 in7 uint8,float:elmn v10 v21 zero", ""},
{"QuantizeLinear",
 "axis=- axis=0 axis=1 bfloat16,float,int16:m bfloat16,float,uint4:em block_size=+ block_size=0 "
 "float,bfloat16,int16:m float,bfloat16,uint4:em float,float16,int16:m float,float16,uint4:em "
 "float,float8e4m3fn:elmn float,float8e4m3fnuz:elmn float,float8e5m2:elmn float,float8e5m2fnuz:elmn float,int16:em"
 " float,int4:em float,int8:em float,uint16:em float,uint4:em float,uint8:em float16,float,int16:lm "
 "float16,float,uint4:elm in1 in2 output_dtype=+ output_dtype=0 saturate=0 saturate=1 scalar v21 v23 v24 v25 zero",
 "axis=-&block_size=+ axis=-&block_size=0 axis=-&output_dtype=+ axis=-&output_dtype=0 axis=-&saturate=0 "
 "axis=-&saturate=1 axis=0&block_size=+ axis=0&saturate=1 axis=1&block_size=0 axis=1&output_dtype=0 "
 "axis=1&saturate=0 block_size=+&output_dtype=0 block_size=+&saturate=0 block_size=0&output_dtype=+ "
 "block_size=0&output_dtype=0 block_size=0&saturate=1 output_dtype=+&saturate=0 output_dtype=+&saturate=1 "
 "output_dtype=0&saturate=0 output_dtype=0&saturate=1"},
{"RMSNormalization",
 "axis=+ axis=- axis=0 axis=1 bfloat16,float:elmn epsilon=+ epsilon=1 float:elmn float,bfloat16:elmn in1 "
 "stash_type=1 v23",
 "axis=+&epsilon=1 axis=0&epsilon=1 axis=0&stash_type=1 axis=1&epsilon=1"},
{"RNN",
 "bfloat16:lmn direction=forward float:m float16:lmn hidden_size=+ in1 in2 in3 layout=0 out1 v14 v22",
 "direction=forward&layout=0"},
{"Range",
 "bfloat16:lmn double:lm float:lmn float16:lmn in1 in2 int16:l int32:l int64:l negative scalar stash_type=1 v11 "
 "v27 zero", ""},
{"Reciprocal",
 "bfloat16:elmn double:elmn float:elmn float16:elmn scalar v13 v6", ""},
{"ReduceL1",
 "axes bfloat16,int64:elmn double,int64:elmn float:em float,int64:elmn float16,int64:elmn in1 int32,int64:e "
 "int64:e keepdims=0 keepdims=1 negative noop_with_empty_axes=0 scalar v1 v13 v18 zero",
 "axes&keepdims=0 axes&noop_with_empty_axes=0 keepdims=0&noop_with_empty_axes=0"},
{"ReduceL2",
 "axes bfloat16,int64:elmn double,int64:elmn float:em float,int64:elmn float16,int64:en in1 int32,int64:e int64:e "
 "keepdims=0 keepdims=1 negative noop_with_empty_axes=0 scalar v1 v13 v18 zero",
 "axes&keepdims=0 axes&noop_with_empty_axes=0 keepdims=0&noop_with_empty_axes=0"},
{"ReduceLogSum",
 "axes bfloat16,int64:emn double,int64:elmn float:e float,int64:emn float16,int64:emn in1 int32,int64:e int64:e "
 "keepdims=0 keepdims=1 negative noop_with_empty_axes=0 scalar v1 v11 v13 v18 zero",
 "axes&noop_with_empty_axes=0"},
{"ReduceLogSumExp",
 "axes bfloat16,int64:elm double:m double,int64:elm float:e float,int64:elm float16,int64:em in1 int32,int64:e "
 "int64:e keepdims=0 keepdims=1 negative noop_with_empty_axes=0 v1 v13 v18 zero",
 "axes&keepdims=0 axes&noop_with_empty_axes=0 keepdims=0&noop_with_empty_axes=0"},
{"ReduceMax",
 "axes bfloat16:elm bfloat16,int64:elm bool,int64:e double:elm double,int64:elm float:elm float,int64:elm "
 "float16:elm float16,int64:elm in1 int32:el int32,int64:el int64:el int8:e int8,int64:e keepdims=0 keepdims=1 "
 "negative noop_with_empty_axes=0 scalar uint8:e uint8,int64:e v1 v13 v18 v20 zero",
 "axes&keepdims=0 axes&noop_with_empty_axes=0 keepdims=0&noop_with_empty_axes=0"},
{"ReduceMean",
 "axes bfloat16,int64:elmn double,int64:elmn float:m float,int64:mn float16,int64:emn in1 int32,int64:e int64:e "
 "keepdims=0 keepdims=1 negative noop_with_empty_axes=0 v1 v13 v18 zero",
 "axes&noop_with_empty_axes=0 keepdims=0&noop_with_empty_axes=0"},
{"ReduceMin",
 "axes bfloat16:elm bfloat16,int64:elm bool,int64:e double:elm double,int64:elm float:elm float,int64:elm "
 "float16:elm float16,int64:elm in1 int32:el int32,int64:el int64:el int8:e int8,int64:e keepdims=0 keepdims=1 "
 "negative noop_with_empty_axes=0 scalar uint8:e uint8,int64:e v1 v13 v18 v20 zero",
 "axes&keepdims=0 axes&noop_with_empty_axes=0 keepdims=0&noop_with_empty_axes=0"},
{"ReduceProd",
 "axes bfloat16:emn bfloat16,int64:elmn double:emn double,int64:elmn float:emn float,int64:elmn float16:elmn "
 "float16,int64:elmn in1 int32,int64:e keepdims=0 keepdims=1 negative noop_with_empty_axes=0 scalar v1 v11 v13 v18"
 " zero",
 "axes&keepdims=0 axes&noop_with_empty_axes=0 keepdims=0&noop_with_empty_axes=0"},
{"ReduceSum",
 "axes bfloat16,int64:elmn double,int64:elmn float:em float,int64:emn float16,int64:elmn in1 int32,int64:e int64:e"
 " keepdims=0 keepdims=1 negative noop_with_empty_axes=0 noop_with_empty_axes=1 scalar v1 v13 zero",
 "axes&keepdims=0 axes&noop_with_empty_axes=0 axes&noop_with_empty_axes=1 keepdims=0&noop_with_empty_axes=0 "
 "keepdims=0&noop_with_empty_axes=1"},
{"ReduceSumSquare",
 "axes bfloat16,int64:elmn double,int64:elmn float:em float,int64:elmn float16,int64:elmn in1 int64:e keepdims=0 "
 "keepdims=1 negative noop_with_empty_axes=0 scalar v1 v13 v18 zero",
 "axes&keepdims=0 axes&noop_with_empty_axes=0 keepdims=0&noop_with_empty_axes=0"},
{"RegexFullMatch",
 "pattern scalar string,bool:e v20", ""},
{"Relu",
 "bfloat16:elmn double:elmn float:elmn float16:elmn int32:el int8:e scalar v13 v14 v6", ""},
{"Reshape",
 "allowzero=0 allowzero=1 bfloat16,int64:lmn bool,int64 double,int64:lmn float,int64:elmn float16,int64:lmn "
 "float8e4m3fn,int64 float8e4m3fnuz,int64 float8e5m2,int64 float8e5m2fnuz,int64 in1 int16,int64:l int32,int64:l "
 "int64:l int8,int64 negative string,int64 uint16,int64:l uint32,int64:l uint64,int64:l uint8,int64 v13 v14 v19 "
 "v21 v23 v24 v25 v5 zero", ""},
{"Resize",
 "antialias=0 antialias=1 axes bfloat16,float:lm bfloat16,float,int64:lmn bfloat16,int64:lm "
 "coordinate_transformation_mode=align_corners coordinate_transformation_mode=asymmetric "
 "coordinate_transformation_mode=half_pixel coordinate_transformation_mode=half_pixel_symmetric "
 "coordinate_transformation_mode=pytorch_half_pixel coordinate_transformation_mode=tf_crop_and_resize "
 "cubic_coeff_a=+ cubic_coeff_a=- cubic_coeff_a=0 cubic_coeff_a=1 exclude_outside=0 exclude_outside=1 "
 "extrapolation_value=+ extrapolation_value=0 extrapolation_value=1 float:em float,int64:lm float16,float:lm "
 "float16,float,int64:lmn float16,int64:lm fraction in1 in2 in3 int32,float:l int32,int64:l int8,float "
 "int8,int64 keep_aspect_ratio_policy=not_larger keep_aspect_ratio_policy=not_smaller mode=cubic mode=linear "
 "mode=nearest nearest_mode=ceil nearest_mode=floor nearest_mode=round_prefer_ceil nearest_mode=round_prefer_floor"
 " negative no1 no2 uint8,float uint8,int64 v13 v18 v19 zero",
 "antialias=0&axes antialias=0&coordinate_transformation_mode=align_corners "
 "antialias=0&coordinate_transformation_mode=asymmetric antialias=0&coordinate_transformation_mode=half_pixel "
 "antialias=0&coordinate_transformation_mode=half_pixel_symmetric "
 "antialias=0&coordinate_transformation_mode=pytorch_half_pixel "
 "antialias=0&coordinate_transformation_mode=tf_crop_and_resize antialias=0&cubic_coeff_a=+ "
 "antialias=0&cubic_coeff_a=- antialias=0&cubic_coeff_a=0 antialias=0&cubic_coeff_a=1 "
 "antialias=0&exclude_outside=0 antialias=0&exclude_outside=1 antialias=0&extrapolation_value=+ "
 "antialias=0&extrapolation_value=0 antialias=0&extrapolation_value=1 "
 "antialias=0&keep_aspect_ratio_policy=not_larger antialias=0&mode=cubic antialias=0&mode=linear "
 "antialias=0&nearest_mode=ceil antialias=0&nearest_mode=floor antialias=0&nearest_mode=round_prefer_ceil "
 "antialias=0&nearest_mode=round_prefer_floor antialias=1&axes "
 "antialias=1&coordinate_transformation_mode=align_corners antialias=1&coordinate_transformation_mode=asymmetric "
 "antialias=1&coordinate_transformation_mode=half_pixel "
 "antialias=1&coordinate_transformation_mode=pytorch_half_pixel "
 "antialias=1&coordinate_transformation_mode=tf_crop_and_resize antialias=1&cubic_coeff_a=+ "
 "antialias=1&exclude_outside=0 antialias=1&extrapolation_value=0 antialias=1&extrapolation_value=1 "
 "antialias=1&keep_aspect_ratio_policy=not_larger antialias=1&keep_aspect_ratio_policy=not_smaller "
 "antialias=1&mode=nearest antialias=1&nearest_mode=floor antialias=1&nearest_mode=round_prefer_ceil "
 "axes&coordinate_transformation_mode=align_corners axes&coordinate_transformation_mode=asymmetric "
 "axes&coordinate_transformation_mode=half_pixel axes&coordinate_transformation_mode=pytorch_half_pixel "
 "axes&cubic_coeff_a=1 axes&exclude_outside=1 axes&extrapolation_value=1 axes&nearest_mode=round_prefer_ceil "
 "axes&nearest_mode=round_prefer_floor coordinate_transformation_mode=align_corners&cubic_coeff_a=+ "
 "coordinate_transformation_mode=align_corners&cubic_coeff_a=- "
 "coordinate_transformation_mode=align_corners&cubic_coeff_a=0 "
 "coordinate_transformation_mode=align_corners&cubic_coeff_a=1 "
 "coordinate_transformation_mode=align_corners&exclude_outside=0 "
 "coordinate_transformation_mode=align_corners&exclude_outside=1 "
 "coordinate_transformation_mode=align_corners&extrapolation_value=+ "
 "coordinate_transformation_mode=align_corners&extrapolation_value=1 "
 "coordinate_transformation_mode=align_corners&fraction "
 "coordinate_transformation_mode=align_corners&keep_aspect_ratio_policy=not_larger "
 "coordinate_transformation_mode=align_corners&keep_aspect_ratio_policy=not_smaller "
 "coordinate_transformation_mode=align_corners&nearest_mode=ceil "
 "coordinate_transformation_mode=align_corners&nearest_mode=round_prefer_ceil "
 "coordinate_transformation_mode=align_corners&nearest_mode=round_prefer_floor "
 "coordinate_transformation_mode=asymmetric&cubic_coeff_a=+ "
 "coordinate_transformation_mode=asymmetric&cubic_coeff_a=0 "
 "coordinate_transformation_mode=asymmetric&cubic_coeff_a=1 "
 "coordinate_transformation_mode=asymmetric&extrapolation_value=+ "
 "coordinate_transformation_mode=asymmetric&keep_aspect_ratio_policy=not_smaller "
 "coordinate_transformation_mode=asymmetric&nearest_mode=floor "
 "coordinate_transformation_mode=asymmetric&nearest_mode=round_prefer_floor "
 "coordinate_transformation_mode=half_pixel&cubic_coeff_a=- "
 "coordinate_transformation_mode=half_pixel&cubic_coeff_a=0 "
 "coordinate_transformation_mode=half_pixel&cubic_coeff_a=1 "
 "coordinate_transformation_mode=half_pixel&exclude_outside=1 "
 "coordinate_transformation_mode=half_pixel&extrapolation_value=+ "
 "coordinate_transformation_mode=half_pixel&extrapolation_value=0 "
 "coordinate_transformation_mode=half_pixel&extrapolation_value=1 "
 "coordinate_transformation_mode=half_pixel&keep_aspect_ratio_policy=not_smaller "
 "coordinate_transformation_mode=half_pixel&mode=linear "
 "coordinate_transformation_mode=half_pixel&nearest_mode=floor "
 "coordinate_transformation_mode=half_pixel&nearest_mode=round_prefer_floor "
 "coordinate_transformation_mode=half_pixel_symmetric&cubic_coeff_a=+ "
 "coordinate_transformation_mode=half_pixel_symmetric&cubic_coeff_a=0 "
 "coordinate_transformation_mode=half_pixel_symmetric&cubic_coeff_a=1 "
 "coordinate_transformation_mode=half_pixel_symmetric&exclude_outside=0 "
 "coordinate_transformation_mode=half_pixel_symmetric&exclude_outside=1 "
 "coordinate_transformation_mode=half_pixel_symmetric&extrapolation_value=+ "
 "coordinate_transformation_mode=half_pixel_symmetric&extrapolation_value=0 "
 "coordinate_transformation_mode=half_pixel_symmetric&extrapolation_value=1 "
 "coordinate_transformation_mode=half_pixel_symmetric&keep_aspect_ratio_policy=not_larger "
 "coordinate_transformation_mode=half_pixel_symmetric&keep_aspect_ratio_policy=not_smaller "
 "coordinate_transformation_mode=half_pixel_symmetric&nearest_mode=ceil "
 "coordinate_transformation_mode=half_pixel_symmetric&nearest_mode=floor "
 "coordinate_transformation_mode=half_pixel_symmetric&nearest_mode=round_prefer_floor "
 "coordinate_transformation_mode=pytorch_half_pixel&cubic_coeff_a=+ "
 "coordinate_transformation_mode=pytorch_half_pixel&cubic_coeff_a=- "
 "coordinate_transformation_mode=pytorch_half_pixel&cubic_coeff_a=0 "
 "coordinate_transformation_mode=pytorch_half_pixel&cubic_coeff_a=1 "
 "coordinate_transformation_mode=pytorch_half_pixel&exclude_outside=0 "
 "coordinate_transformation_mode=pytorch_half_pixel&exclude_outside=1 "
 "coordinate_transformation_mode=pytorch_half_pixel&extrapolation_value=+ "
 "coordinate_transformation_mode=pytorch_half_pixel&extrapolation_value=0 "
 "coordinate_transformation_mode=pytorch_half_pixel&extrapolation_value=1 "
 "coordinate_transformation_mode=pytorch_half_pixel&keep_aspect_ratio_policy=not_larger "
 "coordinate_transformation_mode=pytorch_half_pixel&keep_aspect_ratio_policy=not_smaller "
 "coordinate_transformation_mode=pytorch_half_pixel&mode=nearest "
 "coordinate_transformation_mode=pytorch_half_pixel&nearest_mode=ceil "
 "coordinate_transformation_mode=pytorch_half_pixel&nearest_mode=floor "
 "coordinate_transformation_mode=pytorch_half_pixel&nearest_mode=round_prefer_ceil "
 "coordinate_transformation_mode=pytorch_half_pixel&nearest_mode=round_prefer_floor "
 "coordinate_transformation_mode=tf_crop_and_resize&cubic_coeff_a=- "
 "coordinate_transformation_mode=tf_crop_and_resize&cubic_coeff_a=0 "
 "coordinate_transformation_mode=tf_crop_and_resize&cubic_coeff_a=1 "
 "coordinate_transformation_mode=tf_crop_and_resize&exclude_outside=0 "
 "coordinate_transformation_mode=tf_crop_and_resize&exclude_outside=1 "
 "coordinate_transformation_mode=tf_crop_and_resize&extrapolation_value=1 "
 "coordinate_transformation_mode=tf_crop_and_resize&keep_aspect_ratio_policy=not_smaller "
 "coordinate_transformation_mode=tf_crop_and_resize&mode=cubic "
 "coordinate_transformation_mode=tf_crop_and_resize&mode=nearest "
 "coordinate_transformation_mode=tf_crop_and_resize&nearest_mode=ceil "
 "coordinate_transformation_mode=tf_crop_and_resize&nearest_mode=floor "
 "coordinate_transformation_mode=tf_crop_and_resize&nearest_mode=round_prefer_floor "
 "cubic_coeff_a=+&exclude_outside=1 cubic_coeff_a=+&extrapolation_value=+ cubic_coeff_a=+&extrapolation_value=0 "
 "cubic_coeff_a=+&extrapolation_value=1 cubic_coeff_a=+&keep_aspect_ratio_policy=not_larger "
 "cubic_coeff_a=+&keep_aspect_ratio_policy=not_smaller cubic_coeff_a=+&nearest_mode=ceil "
 "cubic_coeff_a=+&nearest_mode=floor cubic_coeff_a=+&nearest_mode=round_prefer_ceil "
 "cubic_coeff_a=-&extrapolation_value=0 cubic_coeff_a=-&extrapolation_value=1 "
 "cubic_coeff_a=-&nearest_mode=round_prefer_floor cubic_coeff_a=0&exclude_outside=0 "
 "cubic_coeff_a=0&exclude_outside=1 cubic_coeff_a=0&extrapolation_value=+ cubic_coeff_a=0&extrapolation_value=0 "
 "cubic_coeff_a=0&extrapolation_value=1 cubic_coeff_a=0&mode=linear cubic_coeff_a=0&nearest_mode=ceil "
 "cubic_coeff_a=0&nearest_mode=floor cubic_coeff_a=0&nearest_mode=round_prefer_ceil "
 "cubic_coeff_a=0&nearest_mode=round_prefer_floor cubic_coeff_a=1&exclude_outside=0 "
 "cubic_coeff_a=1&exclude_outside=1 cubic_coeff_a=1&extrapolation_value=+ cubic_coeff_a=1&extrapolation_value=0 "
 "cubic_coeff_a=1&extrapolation_value=1 cubic_coeff_a=1&keep_aspect_ratio_policy=not_larger "
 "cubic_coeff_a=1&keep_aspect_ratio_policy=not_smaller cubic_coeff_a=1&mode=cubic cubic_coeff_a=1&mode=nearest "
 "cubic_coeff_a=1&nearest_mode=ceil cubic_coeff_a=1&nearest_mode=floor "
 "cubic_coeff_a=1&nearest_mode=round_prefer_ceil cubic_coeff_a=1&nearest_mode=round_prefer_floor "
 "exclude_outside=0&extrapolation_value=+ exclude_outside=0&extrapolation_value=0 "
 "exclude_outside=0&extrapolation_value=1 exclude_outside=0&keep_aspect_ratio_policy=not_larger "
 "exclude_outside=0&nearest_mode=floor exclude_outside=0&nearest_mode=round_prefer_floor "
 "exclude_outside=1&extrapolation_value=1 exclude_outside=1&keep_aspect_ratio_policy=not_larger "
 "exclude_outside=1&keep_aspect_ratio_policy=not_smaller exclude_outside=1&mode=linear "
 "exclude_outside=1&mode=nearest exclude_outside=1&nearest_mode=floor "
 "exclude_outside=1&nearest_mode=round_prefer_ceil exclude_outside=1&nearest_mode=round_prefer_floor "
 "extrapolation_value=+&keep_aspect_ratio_policy=not_smaller extrapolation_value=+&nearest_mode=floor "
 "extrapolation_value=+&nearest_mode=round_prefer_ceil extrapolation_value=+&nearest_mode=round_prefer_floor "
 "extrapolation_value=0&keep_aspect_ratio_policy=not_smaller extrapolation_value=0&nearest_mode=ceil "
 "extrapolation_value=0&nearest_mode=floor extrapolation_value=0&nearest_mode=round_prefer_floor "
 "extrapolation_value=1&keep_aspect_ratio_policy=not_larger "
 "extrapolation_value=1&keep_aspect_ratio_policy=not_smaller extrapolation_value=1&mode=cubic "
 "extrapolation_value=1&mode=linear extrapolation_value=1&nearest_mode=ceil "
 "extrapolation_value=1&nearest_mode=floor extrapolation_value=1&nearest_mode=round_prefer_floor "
 "float,int64:l&mode=cubic keep_aspect_ratio_policy=not_larger&nearest_mode=floor "
 "keep_aspect_ratio_policy=not_larger&nearest_mode=round_prefer_floor "
 "keep_aspect_ratio_policy=not_smaller&mode=linear "
 "keep_aspect_ratio_policy=not_smaller&nearest_mode=round_prefer_ceil "
 "keep_aspect_ratio_policy=not_smaller&nearest_mode=round_prefer_floor mode=linear&nearest_mode=floor"},
{"ReverseSequence",
 "batch_axis=0 batch_axis=1 bool,int64 double,int64:lmn float,int64:lmn float16,int64:lmn in1 int16,int64:l "
 "int32,int64:l int64:l int8,int64 string,int64 time_axis=0 time_axis=1 uint16,int64:l uint32,int64:l "
 "uint64,int64:l uint8,int64 v10",
 "batch_axis=0&time_axis=0 batch_axis=1&time_axis=1"},
{"RoiAlign",
 "bfloat16,int64:lmn coordinate_transformation_mode=half_pixel coordinate_transformation_mode=output_half_pixel "
 "double,int64:lmn float,int64:lmn float16,int64:lmn in1 in2 mode=avg mode=max output_height=+ output_height=0 "
 "output_height=1 output_width=+ output_width=0 output_width=1 sampling_ratio=+ sampling_ratio=0 sampling_ratio=1 "
 "spatial_scale=+ spatial_scale=0 spatial_scale=1 v16 v22 zero",
 "coordinate_transformation_mode=half_pixel&output_width=0 "
 "coordinate_transformation_mode=output_half_pixel&output_height=0 mode=avg&output_height=0 "
 "mode=avg&output_height=1 mode=avg&output_width=0 mode=avg&sampling_ratio=0 mode=avg&spatial_scale=+ "
 "mode=avg&spatial_scale=0 mode=max&output_width=0 mode=max&sampling_ratio=0 output_height=0&output_width=0 "
 "output_height=0&sampling_ratio=0 output_height=0&sampling_ratio=1 output_height=0&spatial_scale=0 "
 "output_height=1&output_width=0 output_height=1&sampling_ratio=0 output_height=1&sampling_ratio=1 "
 "output_height=1&spatial_scale=+ output_width=0&sampling_ratio=0 output_width=0&sampling_ratio=1 "
 "output_width=0&spatial_scale=+ output_width=0&spatial_scale=0 output_width=1&sampling_ratio=0 "
 "sampling_ratio=0&spatial_scale=+ sampling_ratio=0&spatial_scale=0 sampling_ratio=1&spatial_scale=+"},
{"RotaryEmbedding",
 "bfloat16:lmn bfloat16,int64:lmn float:lmn float,int64:lmn float16:lmn float16,int64:lmn in1 in2 in3 "
 "interleaved=0 interleaved=1 num_heads=+ num_heads=0 rotary_embedding_dim=+ rotary_embedding_dim=0 v23 zero",
 "interleaved=0&num_heads=+ interleaved=0&num_heads=0 interleaved=0&rotary_embedding_dim=+ "
 "interleaved=0&rotary_embedding_dim=0"},
{"Round",
 "bfloat16:elmn double:elmn float:elmn float16:elmn scalar v11 v22", ""},
{"STFT",
 "bfloat16,int64:e double,int64:em float,int32:em float,int64:em float16,int64:e in1 in2 in3 no2 onesided=0 "
 "onesided=1 v17", ""},
{"Scan",
 "any:elmn body negative num_scan_inputs=1 v11 v16 v19 v21 v23 v24 v25 v9 zero", ""},
{"Scatter",
 "axis=1 float,int64 in1 in2 v9 zero", ""},
{"ScatterElements",
 "axis=- axis=1 bfloat16,int64:lmn bool,int64 double,int64:lmn float,int32:lmn float,int64:lm float16,int64:lmn "
 "in1 in2 int16,int64:l int32,int64:l int64:l int8,int64 negative reduction=add reduction=max reduction=min "
 "reduction=mul reduction=none string,int64 uint16,int64:l uint32,int64:l uint64,int64:l uint8,int64 v11 v13 v16 "
 "v18 zero",
 "axis=-&reduction=add axis=-&reduction=min axis=-&reduction=mul axis=-&reduction=none"},
{"ScatterND",
 "bfloat16,int64:lmn bool,int64 double,int64:lmn float,int64:lm in1 in2 int16,int64:l int32,int64:l int64:l "
 "int8,int64 negative reduction=add reduction=max reduction=min reduction=mul reduction=none uint16,int64:l "
 "uint32,int64:l uint64,int64:l uint8,int64 v11 v13 v16 v18 zero", ""},
{"Selu",
 "alpha=+ alpha=0 alpha=1 bfloat16:elmn float:elmn float16:elmn gamma=+ gamma=0 scalar v22 v6",
 "alpha=0&gamma=+ alpha=0&gamma=0 alpha=1&gamma=0"},
{"SequenceAt",
 "double,int64:elmn float,int64:elmn in1 int32,int64:el int64:el negative v11 zero", ""},
{"SequenceConstruct",
 "double:elmn float:elmn int32:el int64:el negative v11 zero", ""},
{"SequenceEmpty",
 "double dtype=+ dtype=1 float int32 int64 v11", ""},
{"SequenceErase",
 "double:elmn double,int64:elmn float:elmn float,int64:elmn in1 int32:el int32,int64:el int64:el negative v11 zero", ""},
{"SequenceInsert",
 "double:elmn double,int64:elmn float:elmn float,int64:elmn in1 in2 int32:el int32,int64:el int64:el negative v11 "
 "zero", ""},
{"SequenceLength",
 "double,int64:elmn float,int64:elmn int32,int64:el int64:el v11", ""},
{"Shape",
 "bfloat16,int64:elmn bool,int64:e double,int64:elmn end=+ end=- end=0 end=1 float,int64:elmn float16,int64:elmn "
 "float8e4m3fn,int64:e float8e4m3fnuz,int64:e float8e5m2,int64:e float8e5m2fnuz,int64:e int16,int64:el "
 "int32,int64:el int64:el int8,int64:e scalar start=+ start=- start=0 start=1 string,int64:e uint16,int64:el "
 "uint32,int64:el uint64,int64:el uint8,int64:e v1 v13 v15 v19 v21 v23 v24 v25",
 "end=+&start=+ end=+&start=- end=-&start=+ end=-&start=- end=-&start=0 end=0&start=0 end=0&start=1 end=1&start=- "
 "end=1&start=0"},
{"Shrink",
 "bias=+ bias=0 bias=1 double:emn float:elmn float16:elmn int16:el int32:e int64:e int8:e lambd=+ scalar uint16:el"
 " uint32:e uint64:e uint8:e v9", ""},
{"Sigmoid",
 "bfloat16:elmn double:elmn float:elmn float16:elmn scalar v13 v6", ""},
{"Sign",
 "bfloat16:elmn double:elmn float:elmn float16:elm int16:el int32:el int64:el int8:e scalar uint16:el uint32:el "
 "uint64:el uint8:e v13 v9", ""},
{"Sin",
 "bfloat16:elmn double:elmn float:elmn float16:elmn scalar v22 v7", ""},
{"Sinh",
 "bfloat16:elmn float:elmn float16:elmn scalar v22 v9", ""},
{"Size",
 "bfloat16,int64:elmn bool,int64:e double,int64:elmn float,int64:elmn float16,int64:elmn int16,int64:el "
 "int32,int64:el int64:el int8,int64:e scalar string,int64:e uint16,int64:el uint32,int64:el uint64,int64:el "
 "uint8,int64:e v1 v13 v19 v21 v23 v24 v25", ""},
{"Slice",
 "bfloat16,int64:elmn bool,int64:e double,int64:elmn float,int32:elmn float,int64:elmn float16,int64:elmn in1 in2 "
 "in3 in4 int16,int64:el int32,int64:el int64:el int8,int64:e negative string,int64:e uint16,int64:el "
 "uint32,int64:el uint64,int64:el uint8,int64:e v10 v11 v13 zero", ""},
{"Softmax",
 "axis=+ axis=- axis=0 axis=1 bfloat16:elmn double:elmn float:elmn float16:elmn v11 v13",
 "axis=0&v11"},
{"SoftmaxCrossEntropyLoss",
 "bfloat16,int64:n double,int64:m float,int32:n float,int64:n ignore_index=+ ignore_index=- ignore_index=0 "
 "ignore_index=1 in1 in2 negative out1 reduction=mean reduction=none reduction=sum v12 v13 zero",
 "ignore_index=+&negative ignore_index=+&reduction=none ignore_index=0&reduction=none ignore_index=1&negative "
 "ignore_index=1&reduction=none ignore_index=1&reduction=sum negative&reduction=sum"},
{"Softplus",
 "float:en scalar v1 v22", ""},
{"Softsign",
 "bfloat16:elmn float:elmn float16:elmn v1 v22", ""},
{"SpaceToDepth",
 "bfloat16:elmn blocksize=+ blocksize=1 double:elmn float:elmn float16:elmn int8:e uint8:e v1 v13", ""},
{"Split",
 "axis=- axis=0 axis=1 bfloat16:elmn bfloat16,int64:e bool:e bool,int64:e double:elmn double,int64:e float:elmn "
 "float,int64:elmn float16:elmn float16,int64:e in1 int16:el int16,int64:e int32:el int32,int64:e int64:el int8:e "
 "int8,int64:e num_outputs=+ string:e string,int64:e uint16:el uint16,int64:e uint32:el uint32,int64:e uint64:el "
 "uint64,int64:e uint8:e uint8,int64:e v11 v13 v18 v2 zero",
 "axis=-&num_outputs=+"},
{"SplitToSequence",
 "axis=- axis=0 axis=1 double:elmn double,int64:lmn float:elmn float,int64:lmn in1 int32:el int32,int64:l int64:el"
 " keepdims=0 keepdims=1 v11 v24",
 "axis=-&keepdims=1 axis=0&keepdims=0 axis=1&keepdims=0 axis=1&keepdims=1"},
{"Sqrt",
 "bfloat16:elmn double:elmn float:elmn float16:elmn scalar v13 v6", ""},
{"Squeeze",
 "bfloat16,int64:elmn bool,int64:e double,int64:elmn float,int64:elmn float16,int64:elmn in1 int16,int64:el "
 "int32,int64:el int64:el int8,int64:e negative string,int64:e uint16,int64:el uint32,int64:el uint64,int64:el "
 "uint8,int64:e v13 v21 v23 v24 v25 zero", ""},
{"StringConcat",
 "in1 scalar string:e v20", ""},
{"StringNormalizer",
 "case_change_action=NONE is_case_sensitive=1 stopwords string v10", ""},
{"StringSplit",
 "delimiter out1 string,int64:e v20", ""},
{"Sub",
 "bfloat16:elmn double:elmn float:elmn float16:elmn in1 int16:el int32:el int64:el int8:e negative scalar "
 "uint16:el uint32:el uint64:el uint8:e v13 v14 v7 zero", ""},
{"Sum",
 "bfloat16:elmn double:elmn float:elmn float16:elmn scalar v13 v6 v8", ""},
{"Swish",
 "alpha=+ alpha=1 bfloat16:elmn double:elmn float:elmn float16:elmn scalar v24", ""},
{"Tan",
 "bfloat16:elmn float:elmn float16:elmn scalar v22 v7", ""},
{"Tanh",
 "bfloat16:elmn double:elmn float:elmn float16:elmn scalar v13 v6", ""},
{"TensorScatter",
 "axis=- axis=1 bfloat16,int64:lmn bool,int64 double,int64:lmn float,int64:lmn float16,int64:lmn in1 in2 "
 "int16,int64:l int32,int64:l int64:l int8,int64 mode=circular mode=linear uint16,int64:l uint32,int64:l "
 "uint64,int64:l uint8,int64 v24 zero",
 "axis=-&mode=circular axis=1&mode=circular"},
{"TfIdfVectorizer",
 "int32,float:el int64,float:el max_gram_length=+ max_gram_length=1 max_skip_count=+ max_skip_count=0 "
 "max_skip_count=1 min_gram_length=+ min_gram_length=1 mode=TF ngram_counts ngram_indexes pool_int64s "
 "string,float:e v9",
 "max_gram_length=1&max_skip_count=0 max_gram_length=1&max_skip_count=1 max_gram_length=1&min_gram_length=+"},
{"ThresholdedRelu",
 "alpha=+ alpha=1 bfloat16:elmn float:elmn float16:elmn scalar v10 v22", ""},
{"Tile",
 "bfloat16,int64:elmn bool,int64:e double,int64:elmn float,int64:elmn float16,int64:elmn in1 int16,int64:el "
 "int32,int64:el int64:el int8,int64:e string,int64:e uint16,int64:el uint32,int64:el uint64,int64:el "
 "uint8,int64:e v13 v6 zero", ""},
{"TopK",
 "axis=- axis=0 axis=1 bfloat16,int64:elmn double,int64:elmn float,int64:elmn float16,int64:elmn in1 "
 "int16,int64:el int32,int64:el int64:el int8,int64:e largest=0 largest=1 out1 sorted=1 uint8,int64:e v10 v11 v24 "
 "zero",
 "axis=-&largest=1"},
{"Transpose",
 "bfloat16:elmn bool:e double:elmn float:elmn float16:elmn float8e4m3fn:e float8e4m3fnuz:e float8e5m2:e "
 "float8e5m2fnuz:e int16:el int32:el int4:e int64:el int8:e perm scalar string:e uint16:el uint32:el uint4:e "
 "uint64:el uint8:e v1 v13 v21 v23 v24 v25", ""},
{"Trilu",
 "bfloat16:elmn bfloat16,int64:e bool:e bool,int64:e double:elmn double,int64:e float:elmn float,int64:e "
 "float16:elmn float16,int64:e in1 int32:el int32,int64:e int64:el negative upper=0 v14 zero", ""},
{"Unique",
 "axis=- axis=0 axis=1 double,int64:elm float,int64:elm float16,int64:elm int64:el int8,int64:e out1 out2 out3 "
 "scalar sorted=0 sorted=1 string,int64:e v11",
 "axis=-&sorted=0 axis=0&sorted=0 axis=1&sorted=0"},
{"Unsqueeze",
 "bfloat16,int64:elmn bool,int64:e double,int64:elmn float,int64:elmn float16,int64:elmn in1 int16,int64:el "
 "int32,int64:el int64:el int8,int64:e negative scalar string,int64:e uint16,int64:el uint32,int64:el "
 "uint64,int64:el uint8,int64:e v13 v21 v23 v24 v25 zero", ""},
{"Upsample",
 "float:elmn float16,float:elmn in1 int32,float:el int8,float:e mode=nearest uint8,float:e v9", ""},
{"Where",
 "bool,bfloat16:elmn bool,double:elmn bool,float:elmn bool,float16:elmn bool,int32:e bool,int64:e bool,int8:e "
 "bool,string:e bool,uint32:e bool,uint8:e in1 in2 negative scalar v16 v9 zero", ""},
{"Xor",
 "bool:e in1 scalar v7", ""},
{"ai.onnx.ml.ArrayFeatureExtractor",
 "double,int64:elmn float,int64:elmn in1 int32,int64:el int64:el string,int64:e v1 zero", ""},
{"ai.onnx.ml.Binarizer",
 "float:elmn scalar threshold=+ threshold=0 threshold=1 v1", ""},
{"ai.onnx.ml.LabelEncoder",
 "default_float=+ default_float=0 default_float=1 default_int64=+ default_int64=- default_int64=0 default_int64=1 "
 "default_string default_tensor keys_strings keys_tensor scalar string,int16:e string,int64:e v4 values_int64s "
 "values_tensor",
 "default_float=+&default_int64=+ default_float=+&default_int64=- default_float=+&default_int64=0 "
 "default_float=+&default_int64=1 default_float=+&default_string default_float=0&default_int64=+ "
 "default_float=0&default_int64=1 default_float=0&values_int64s default_float=1&default_int64=- "
 "default_float=1&default_int64=0 default_float=1&default_int64=1 default_float=1&default_string "
 "default_int64=+&keys_tensor default_int64=0&default_string default_int64=1&default_string "
 "default_tensor&values_int64s keys_strings&keys_tensor keys_tensor&values_int64s values_int64s&values_tensor"},
{"ai.onnx.ml.TreeEnsemble",
 "aggregate_function=0 aggregate_function=1 double:lmn float:lmn leaf_targetids leaf_weights membership_values "
 "n_targets=+ nodes_falseleafs nodes_falsenodeids nodes_featureids nodes_modes nodes_splits nodes_trueleafs "
 "nodes_truenodeids post_transform=0 tree_roots v5", ""},
